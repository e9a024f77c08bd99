from google import genai
from trip import QUESTION, ferries, weather

with genai.Client() as client:
    chat = client.chats.create(model="gemini-3.5-flash-lite", config={"tools": [weather, ferries]})
    print(chat.send_message(QUESTION).text)
