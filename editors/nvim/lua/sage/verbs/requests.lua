--- Answering what an agent asks: for a right, about a plan, or a question.
local flow = require("sage.flow")
local orders = require("sage.order")
local server = require("sage.server")
local sheet = require("sage.sheet")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order)>
local M = {}

local OWN, DECLINE, ENOUGH = {}, {}, {}

---@return sage.Request
local function pick(order)
  local requests = {} ---@type sage.Request[]
  for _, agent in ipairs(order.typed and { orders.agent(order) } or server.agents) do
    vim.list_extend(requests, agent.requests)
  end
  if #requests == 0 then
    flow.refuse("nothing waits for approval")
  end
  return #requests == 1 and requests[1]
    or order.name and orders.agent(order).requests[1]
    or flow.select("Request", requests, function(request)
      return request.agent .. ": " .. vim.fn.strtrans(request.command)
    end)
end

local function choices_for(question, ticked)
  local choices = {}
  for index, option in ipairs(question.options) do
    local detail = question.details and question.details[index] or ""
    local box = question.multiple and (ticked[option] and "[x] " or "[ ] ") or ""
    local label = box .. option .. (detail ~= "" and ": " .. detail or "")
    table.insert(choices, { view.one_line(label), option })
  end
  if next(ticked) then
    table.insert(choices, { "That is all", ENOUGH })
  end
  return vim.list_extend(choices, { { "Another answer…", OWN }, { "Decline", DECLINE } })
end

--- The answer to one question, or nil if the user declines it.
local function answer_to(question)
  local ticked, text = {}, view.one_line(question.text)
  while true do
    local chosen = flow.choose(text, choices_for(question, ticked))
    local answers = vim.tbl_filter(function(option)
      return ticked[option]
    end, question.options)
    if chosen == DECLINE then
      return nil
    elseif chosen == OWN then
      return table.concat(vim.list_extend(answers, { flow.input(text .. " ") }), ", ")
    elseif chosen == ENOUGH then
      return table.concat(answers, ", ")
    elseif not question.multiple then
      return chosen
    end
    ticked[chosen] = not ticked[chosen] or nil
  end
end

local function answer_questions(request)
  local answers = {}
  for index, question in ipairs(request.questions) do
    answers[index] = answer_to(question)
    if not answers[index] then
      return { allow = false }
    end
  end
  return { answer = answers }
end

local function answer_plan(request)
  local keys = { { "y", "go ahead" }, { "r", "have it revised" }, { "n", "reject" } }
  local title = request.agent .. " proposes a plan"
  local key = sheet.ask(title, { { request.plan or request.command } }, keys, "markdown")
  return { allow = key == "y", reason = key == "r" and flow.input("What should change? ") or nil }
end

local function answer_right(request)
  local parts, keys = { { request.command } }, { { "y", "allow" } }
  local agent = server.agent(request.agent)
  if request.kind == "command" and agent and request.cwd ~= "" and request.cwd ~= agent.workdir then
    sheet.list(parts, "In ", { request.cwd }, "SageQuiet")
  end
  sheet.list(parts, "Take care: ", { request.warning }, "SageFailed")
  if request.rule then
    table.insert(parts, { "\nAlways saves the rule: " .. request.rule, "SageQuiet" })
    table.insert(keys, { "A", "always" })
  end
  if request.diff then
    vim.list_extend(parts, { { "" }, { request.diff, "diff" } })
  end
  vim.list_extend(keys, { { "n", "deny" }, { "r", "deny with a reason" } })
  local asks = request.kind == "command" and " asks to run" or " asks to"
  local key = sheet.ask(request.agent .. asks, parts, keys)
  local reason = key == "r" and flow.input("Why not? ") or nil
  return { allow = key == "y" or key == "A", always = key == "A", reason = reason }
end

function M.approve(order)
  local request = pick(order)
  local ask = ({ question = answer_questions, plan = answer_plan })[request.kind] or answer_right
  server.call("approve", vim.tbl_extend("error", ask(request), { request = request.id }))
end

return M
