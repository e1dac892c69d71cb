# $1 is the message as JSON: {id, from, payload: {text}, ts}. Its text is also on stdin.
# What you print is the result, and a non-zero status fails the task.
# Helpers: reply, send_msg, call_agent, broadcast, log, and all in $SAGE_HOME/tools/*.sh.
handle_message() {
  cat
}
