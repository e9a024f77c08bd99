from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI
from trip import QUESTION, ferries, weather


class Model(OpenAIResponsesModel):
    def _supports_default_prompt_cache_key(self):
        """The SDK generates its key only for api.openai.com, and this run stays on loopback."""
        return True


tools = [function_tool(weather), function_tool(ferries)]
agent = Agent(name="planner", model=Model("gpt-4o-mini", AsyncOpenAI()), tools=tools)
print(Runner.run_sync(agent, QUESTION).final_output)
