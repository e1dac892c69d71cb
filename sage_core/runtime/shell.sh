# One turn of a shell runtime: shell.sh SCRATCH SCRIPT FUNCTION
# The function gets the message as JSON in its last argument, and the text alone on stdin.
_sage_scratch=$1 _sage_script=$2 _sage_function=$3
shift 3

AGENT_NAME=$SAGE_AGENT_NAME
AGENTS_DIR=$SAGE_HOME/agents
AGENT_DIR=$AGENTS_DIR/$AGENT_NAME

for _sage_tool in "$_sage_scratch"/tools/*.sh; do
  [[ -f $_sage_tool ]] && source "$_sage_tool"
done

# These follow the tools, so that they replace those in a SageCLI home's tools/common.sh.

# reply MESSAGE RESULT: make RESULT the task's output, in place of stdout.
reply() { printf '%s' "$2" >"$_sage_scratch/reply"; }

# send_msg AGENT PAYLOAD: send text or a JSON object, and print the task's id.
send_msg() { printf '%s' "$2" | sage send --as-payload -- "$1" -; }

# call_agent AGENT PAYLOAD [SECONDS]: send, wait, and print the output.
call_agent() { printf '%s' "$2" | sage call --as-payload -- "$1" - "${3:-60}"; }

# broadcast PAYLOAD: send to every other agent that will take it.
broadcast() {
  local agent
  for agent in $(sage ls); do
    [[ $agent == "$AGENT_NAME" ]] || send_msg "$agent" "$1" || true
  done
}

# log WORDS: write to the agent's log.
log() { printf '%s\n' "$*" >&2; }

source "$_sage_scratch/$_sage_script"
if ! declare -F "$_sage_function" >/dev/null; then
  log "it must define $_sage_function"
  exit 127
fi

if [[ $_sage_function == runtime_inject ]]; then
  if declare -F runtime_start >/dev/null; then runtime_start "$AGENT_DIR" "$AGENT_NAME" >&2 || exit; fi
  set -- "$AGENT_NAME"
fi
IFS= read -r -d '' _sage_message <"$_sage_scratch/message" || true
"$_sage_function" "$@" "$_sage_message" <"$_sage_scratch/text"
