--- Steps that wait for the server or the user, written as straight code.
--- A step that fails or is dismissed never resumes, which ends its flow.
local M = {}

---@param action function
function M.run(action, ...)
  coroutine.wrap(action)(...)
end

--- Wait until `start` has called the function that it is given, and return that call's value.
---@param start fun(resume: fun(value: any))
---@return any
function M.await(start)
  local flow = assert(coroutine.running(), "not inside flow.run")
  start(vim.schedule_wrap(function(value)
    if value ~= nil then
      assert(coroutine.resume(flow, value))
    end
  end))
  return coroutine.yield()
end

---@generic T
---@param prompt string
---@param items T[]
---@param label? fun(item: T): string
---@return T
function M.select(prompt, items, label)
  return M.await(function(resume)
    vim.ui.select(items, { prompt = prompt, format_item = label }, resume)
  end)
end

--- Offer `{ label, value }` pairs, and return the value of the one chosen.
---@param prompt string
---@param choices [string, any][]
function M.choose(prompt, choices)
  return M.select(prompt, choices, function(choice)
    return choice[1]
  end)[2]
end

---@param prompt string
---@param default? string
---@return string
function M.input(prompt, default)
  return M.await(function(resume)
    vim.ui.input({ prompt = prompt, default = default }, resume)
  end)
end

--- End the flow, and say why.
---@param why string
---@return any never
function M.refuse(why)
  vim.notify("sage: " .. why, vim.log.levels.WARN)
  return coroutine.yield()
end

return M
