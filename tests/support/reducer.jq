# A plain reducer for `jq --slurp --argjson window N`: the reference for ll-context's answers
# and the baseline for its speed. It knows only messages and tokens.
def said: if .speech == "" then . else .talk += [{role: "assistant", content: .speech}] | .speech = "" end;
def spoken($event): {role: $event.source, content: $event.payload.text};

reduce .[] as $event ({system: [], talk: [], speech: ""};
  if $event.type == "token" then .speech += $event.payload.text
  elif $event.type == "message_complete" then said
  elif $event.type != "message" then .
  elif $event.source == "system" then .system += [spoken($event)]
  else said | .talk += [spoken($event)]
  end)
| said
| .system + .talk[-$window:]
