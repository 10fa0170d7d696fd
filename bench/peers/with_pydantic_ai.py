"""One validated profile from pydantic-ai."""

from profile_model import Profile
from pydantic_ai import Agent, PromptedOutput

agent = Agent("openai-chat:gpt-5.6-luna", output_type=PromptedOutput(Profile))
print(agent.run_sync("Describe this person. Ada is 36.").output.model_dump_json())
