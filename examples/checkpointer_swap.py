"""Swap one line of an existing graph. Run it twice: the count goes on."""

from langgraph.graph import START, MessagesState, StateGraph

from langgraph_trimemory import TriMemorySaver


def count(state: MessagesState) -> dict:
    return {"messages": [("ai", f"That makes {len(state['messages']) + 1} messages.")]}


builder = StateGraph(MessagesState).add_node(count).add_edge(START, "count")

with TriMemorySaver.from_conn_string("agent.db") as saver:  # was: SqliteSaver.from_conn_string("agent.db")
    graph = builder.compile(checkpointer=saver)
    state = graph.invoke({"messages": [("user", "Hello")]}, {"configurable": {"thread_id": "1"}})
    print(state["messages"][-1].text)
