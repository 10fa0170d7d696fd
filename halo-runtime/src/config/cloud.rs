//! Azure OpenAI, Amazon Bedrock and Vertex AI: where each one's models are, and who signs in to them.

use serde::Deserialize;
use url::Url;

use super::access::Missing;
use super::endpoint::{Address, Api, Gap, setting, web_url};
use super::file::ProviderTable;
use super::template::Template;
use super::{Config, invalid};
use crate::credentials::{self, Service};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cloud {
    Azure,
    Bedrock,
    Vertex,
}

/// A provider's settings on a cloud.
struct Settings<'a> {
    config: &'a Config,
    provider: &'a str,
    table: &'a ProviderTable,
}

/// A setting's value, and where it was found.
struct Found {
    value: String,
    source: String,
}

impl Cloud {
    /// A table with a `base_url` is an ordinary server, whatever its name.
    pub(super) fn of(provider: &str, table: Option<&ProviderTable>) -> Option<Self> {
        match (table.and_then(|table| table.cloud), provider) {
            (Some(cloud), _) => Some(cloud),
            _ if table.is_some_and(|table| table.base_url.is_some()) => None,
            (_, "azure") => Some(Self::Azure),
            (_, "bedrock") => Some(Self::Bedrock),
            (_, "vertex") => Some(Self::Vertex),
            _ => None,
        }
    }

    pub(super) fn api(self) -> Api {
        match self {
            Self::Azure => Api::Chat,
            Self::Bedrock => Api::Converse,
            Self::Vertex => Api::Gemini,
        }
    }

    /// The variables that may hold a key or a ready token. The first one that is set wins.
    pub(super) fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Azure => &["AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"],
            Self::Bedrock => &["AWS_BEARER_TOKEN_BEDROCK"],
            Self::Vertex => &["CLOUDSDK_AUTH_ACCESS_TOKEN"],
        }
    }

    /// Fails if the table has a setting that this cloud, or an ordinary server, would ignore.
    pub(super) fn check(cloud: Option<Self>, provider: &str, table: &ProviderTable) -> Result<(), String> {
        let is = |wanted| cloud == Some(wanted);
        let has_other_api = table.api.is_some_and(|api| !is(Self::Azure) || !matches!(api, Api::Chat | Api::Responses));
        let misplaced = [
            ("endpoint", table.endpoint.is_some() && cloud.is_none(), "it is for a cloud, in place of `base_url`"),
            ("base_url", table.base_url.is_some() && cloud.is_some(), "a cloud's address is its `endpoint`"),
            (
                "region",
                table.region.is_some() && !is(Self::Bedrock) && !is(Self::Vertex),
                "it is for Bedrock and Vertex",
            ),
            ("profile", table.profile.is_some() && !is(Self::Bedrock), "it is for Bedrock"),
            ("project", table.project.is_some() && !is(Self::Vertex), "it is for Vertex"),
            ("api", has_other_api && cloud.is_some(), "only Azure has a choice, of `chat` or `responses`"),
            (
                "pdf",
                table.pdf == Some(true) && is(Self::Bedrock),
                "Bedrock reads only a PDF's text, and a scan has none",
            ),
        ];
        match misplaced.iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            Some((name, _, why)) => Err(format!("{} cannot be used: {why}", setting(name, provider))),
            None => Ok(()),
        }
    }
}

impl Config {
    pub(super) fn cloud_address(&self, cloud: Cloud, provider: &str, table: &ProviderTable) -> Result<Address, Gap> {
        let settings = Settings { config: self, provider, table };
        match cloud {
            Cloud::Azure => settings.azure(),
            Cloud::Bedrock if cfg!(feature = "clouds") => settings.bedrock(),
            Cloud::Bedrock => Err(invalid("this build leaves out the `clouds` feature, which Bedrock needs").into()),
            Cloud::Vertex => settings.vertex(),
        }
    }

    /// Whether a provider on Vertex uses the global endpoint, where prices are lower.
    pub(super) fn is_global(&self, provider: &str) -> bool {
        let blank = ProviderTable::default();
        let settings = Settings { config: self, provider, table: self.file.providers.get(provider).unwrap_or(&blank) };
        settings.location().is_ok_and(|location| location.value == "global")
    }
}

impl Settings<'_> {
    fn azure(&self) -> Result<Address, Gap> {
        const VARIABLES: &[&str] = &["AZURE_OPENAI_ENDPOINT"];
        let (mut url, source) = self.endpoint(VARIABLES)?.ok_or_else(|| self.missing("endpoint", VARIABLES))?;
        // The portal also shows a deployment's whole URL, in the older form with an `api-version`.
        let path = format!("{}/", url.path().trim_end_matches('/'));
        url.set_path(&format!("{}/openai/v1", path.split("/openai/").next().unwrap_or_default().trim_end_matches('/')));
        let query: Vec<_> = url.query().into_iter().flat_map(|query| query.split('&')).collect();
        let query = query.into_iter().filter(|pair| !pair.starts_with("api-version=")).collect::<Vec<_>>().join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));

        let host = url.host_str().unwrap_or_default();
        let domain = ["azure.us", "azure.cn"].into_iter().find(|domain| host.ends_with(domain)).unwrap_or("azure.com");
        let service = Service::Azure { resource: format!("https://cognitiveservices.{domain}") };
        Ok(Address::on_cloud(url.clone(), service, format!("the resource `{host}` (from {source})")))
    }

    fn bedrock(&self) -> Result<Address, Gap> {
        const VARIABLES: &[&str] = &["AWS_REGION", "AWS_DEFAULT_REGION"];
        let profile = self.find("profile", self.table.profile.as_ref(), &[])?.map(|found| found.value);
        let in_profile = || {
            let value = credentials::aws_region(&self.config.all_variables(), profile.as_deref())?;
            Some(Found { value, source: "the AWS profile".into() })
        };
        let region = self.find("region", self.table.region.as_ref(), VARIABLES)?.or_else(in_profile);
        let Found { value: region, source } =
            region.ok_or_else(|| self.missing("region", VARIABLES))?.name("us-east-1")?;
        let domain = match &region {
            china if china.starts_with("cn-") => "amazonaws.com.cn",
            sovereign if sovereign.starts_with("eusc-") => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        let variables = ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"];
        let url = self.endpoint_or(&variables, &format!("bedrock-runtime.{region}.{domain}"))?;
        let place = format!("the region `{region}` (from {source})");
        Ok(Address::on_cloud(url, Service::Bedrock { region, profile }, place))
    }

    fn vertex(&self) -> Result<Address, Gap> {
        const VARIABLES: &[&str] = &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
        let in_file = || {
            let value = credentials::google_project(&self.config.all_variables())?;
            Some(Found { value, source: "the file of credentials".into() })
        };
        let project = self.find("project", self.table.project.as_ref(), VARIABLES)?.or_else(in_file);
        let project = project.ok_or_else(|| self.missing("project", VARIABLES))?;
        // An older project's id starts with its organisation's domain and a colon.
        let id = project.value.rsplit(':').next().unwrap_or_default().into();
        Found { value: id, source: project.source.clone() }.name("my-project-123")?;
        let location = self.location()?;
        let host = match location.value.as_str() {
            "global" => "aiplatform.googleapis.com".into(),
            area @ ("us" | "eu") => format!("aiplatform.{area}.rep.googleapis.com"),
            region => format!("{region}-aiplatform.googleapis.com"),
        };
        let mut url = self.endpoint_or(&["GOOGLE_VERTEX_BASE_URL"], &host)?;
        let version = (!url.path().trim_end_matches('/').ends_with("/v1")).then_some("v1");
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(version).extend(["projects", &project.value, "locations", &location.value]);
        }
        let place = format!(
            "the location `{}` (from {}) of the project `{}` (from {})",
            location.value, location.source, project.value, project.source
        );
        Ok(Address::on_cloud(url, Service::Vertex, place))
    }

    fn location(&self) -> Result<Found, Gap> {
        let found = self.find("region", self.table.region.as_ref(), &["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"])?;
        found.unwrap_or_else(|| Found { value: "global".into(), source: "the default".into() }).name("europe-west4")
    }

    fn endpoint(&self, variables: &[&str]) -> Result<Option<(Url, String)>, Gap> {
        let written = self.table.endpoint.as_ref().map(|url| &url.0);
        let Some(Found { value, source }) = self.find("endpoint", written, variables)? else { return Ok(None) };
        Ok(Some((web_url(&value).map_err(|reason| invalid(format!("{source} {reason}")))?, source)))
    }

    fn endpoint_or(&self, variables: &[&str], host: &str) -> Result<Url, Gap> {
        match self.endpoint(variables)? {
            Some((url, _)) => Ok(url),
            None => Ok(web_url(&format!("https://{host}")).map_err(|reason| invalid(format!("`{host}` {reason}")))?),
        }
    }

    /// halo.toml wins, because a cloud sets variables such as `AWS_REGION` for every program that runs on it.
    fn find(&self, name: &str, written: Option<&Template>, variables: &[&str]) -> Result<Option<Found>, Gap> {
        if let Some(written) = written {
            let value = written.fill(self.config).map_err(|unset| unset.missing(name))?;
            return Ok(Some(Found { value, source: setting(name, self.provider) }));
        }
        Ok(variables
            .iter()
            .find_map(|name| Some(Found { value: self.config.trimmed(name)?, source: format!("`{name}`") })))
    }

    fn missing(&self, name: &str, variables: &[&str]) -> Gap {
        let help = format!("or set {} in halo.toml", setting(name, self.provider));
        Gap::Missing(Missing::new(format!("its {name}"), &variables[..1], help))
    }
}

impl Found {
    /// It becomes part of a host's name, so any other text could send the credentials elsewhere. The error does not
    /// quote it, because it may be a key that was pasted into the wrong variable.
    fn name(self, example: &str) -> Result<Self, Gap> {
        let fits = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if self.value.is_empty() || !self.value.bytes().all(fits) {
            return Err(invalid(format!("{} has to be a name such as `{example}`", self.source)).into());
        }
        Ok(self)
    }
}
