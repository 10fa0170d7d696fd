generator python {
  output_type "python/pydantic"
  output_dir "../"
  version "0.226.3"
}

client<llm> Loopback {
  provider openai
  options {
    model "gpt-5.6-luna"
    base_url env.OPENAI_BASE_URL
    api_key env.OPENAI_API_KEY
  }
}

class Profile {
  name string
  age int
  isActive bool
  tags string[]
}

function Extract(bio: string) -> Profile {
  client Loopback
  prompt #"
    Describe this person.
    {{ ctx.output_format }}
    {{ _.role("user") }}
    {{ bio }}
  "#
}
