import os

from pydantic_ai import Agent
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider
from trip import QUESTION, ferries, weather

provider = GoogleProvider(base_url=os.environ["GOOGLE_GEMINI_BASE_URL"])
agent = Agent(GoogleModel("gemini-3.5-flash-lite", provider=provider), tools=[weather, ferries])
print(agent.run_sync(QUESTION).output)
