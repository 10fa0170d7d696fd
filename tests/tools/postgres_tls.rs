//! Halo beside `psql`, on a server that is given each certificate of `certificates.sh` in turn.

use std::process::Command;

use super::{from_suite, program};
use crate::support::eventually;

fn psql(url: &str, sql: &str) -> Option<String> {
    let mut psql = Command::new(from_suite("HALO_TEST_PSQL"));
    let output = psql.env_clear().env("HOME", "/nonexistent").args(["-XAtc", sql, url]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
}

#[test]
#[ignore = "needs PostgreSQL"]
fn halo_trusts_the_certificates_that_psql_trusts_and_no_others() {
    let (url, folder) = (from_suite("HALO_TEST_POSTGRES_TLS"), from_suite("HALO_TEST_CERTIFICATES"));
    let admin = |sql: &str| psql(&format!("{url}?sslmode=disable"), sql).unwrap();
    // The server's certificate, the client's root, and whether `verify-ca` and `verify-full` connect.
    let cases = [
        ("self-signed", "self-signed", true, true),
        ("version-1", "root", true, true),
        ("under-intermediate", "root", true, true),
        ("under-version-1-root", "version-1-root", true, true),
        ("common-name-only", "root", true, true),
        ("other-alternative-name", "root", true, false),
        ("other-host", "root", true, false),
        ("self-signed", "root", false, false),
        ("version-1", "root-namesake", false, false),
        ("under-server", "root", false, false),
        ("under-limited", "root", false, false),
        ("under-constrained", "root", false, false),
        ("for-clients", "root", false, false),
        ("expired", "root", false, false),
    ];
    let mut differences = Vec::new();
    for protocol in ["TLSv1.2", "TLSv1.3"] {
        for (certificate, root, is_trusted, is_named) in cases {
            let file = format!("{folder}/{certificate}.crt");
            admin(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{protocol}'"));
            admin(&format!("ALTER SYSTEM SET ssl_key_file = '{folder}/{certificate}.key'"));
            admin(&format!("ALTER SYSTEM SET ssl_cert_file = '{file}'"));
            admin("SELECT pg_reload_conf()");
            eventually("the new certificate", || (admin("SHOW ssl_cert_file") == file).then_some(()));

            let verify = |mode| format!("?sslmode=verify-{mode}&sslrootcert={folder}/{root}.crt");
            for (options, connects) in [(String::new(), true), (verify("ca"), is_trusted), (verify("full"), is_named)] {
                let (url, sql) =
                    (format!("{url}{options}"), "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
                let halo = program("PostgreSQL(Env.URL)", &format!("|> T.query(sql: '{sql}')"))
                    .env("URL", &url)
                    .run(&[])
                    .json();
                let (theirs, expected) = (psql(&url, sql), connects.then_some(protocol));
                if (halo["output"][0]["version"].as_str(), theirs.as_deref()) != (expected, expected) {
                    differences
                        .push(format!("{certificate}{options}: psql {theirs:?}, Halo {}", halo["error"]["message"]));
                }
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}
