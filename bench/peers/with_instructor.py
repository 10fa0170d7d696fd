"""One validated profile from instructor."""

import instructor
from openai import OpenAI
from profile_model import Profile

client = instructor.from_openai(OpenAI(), mode=instructor.Mode.JSON)
messages = [{"role": "user", "content": "Describe this person. Ada is 36."}]
print(client.chat.completions.create(model="gpt-5.6-luna", messages=messages, response_model=Profile).model_dump_json())
