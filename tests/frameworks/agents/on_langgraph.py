from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from trip import QUESTION, ferries, weather

tools = [weather, ferries]
model = ChatOpenAI(model="gpt-4o-mini").bind_tools(tools)

graph = StateGraph(MessagesState)
graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
graph.add_node("tools", ToolNode(tools))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

print(graph.compile().invoke({"messages": [("user", QUESTION)]})["messages"][-1].content)
