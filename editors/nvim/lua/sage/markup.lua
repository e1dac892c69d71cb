--- What a transcript needs beyond Neovim's own highlighting of Markdown.
local code = require("sage.code")

local M = {}

local SIGNED = {
  ["^%s*✓ "] = "SageDone",
  ["^%s*✗ "] = "SageFailed",
  ["^%s*%? "] = "SageWaiting",
  ["^  ↳ "] = "SageQuiet",
  ["^· "] = "SageQuiet",
  ["^%- %[x%] "] = "SageQuiet",
}

local namespace = vim.api.nvim_create_namespace("sage.markup")

---@class sage.Markup
---@field buffer integer
---@field fence? string what ends the open block
---@field block? sage.Block
---@field path? string the file of the latest tool call

---@param buffer integer
---@return sage.Markup
function M.new(buffer)
  code.forget(buffer)
  return { buffer = buffer }
end

local function conceal(buffer, row, column, width, by)
  local mark = { end_col = column + width, conceal = by }
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, column, mark)
end

--- Hide the backslash of an escape, and keep the underscores of a name like `__init__.py`.
local function keep_literal(buffer, row, line)
  local prose = line:gsub("`[^`]*`", function(span)
    return (" "):rep(#span)
  end)
  for at in prose:gmatch("()\\%p") do
    conceal(buffer, row, at - 1, 1, "")
  end
  for at in prose:gmatch("()_") do
    conceal(buffer, row, at - 1, 1, "_")
  end
end

local function mark_prose(buffer, row, line)
  local hashes = line:match("^## ") or line:match("^(### )»")
  if hashes then
    conceal(buffer, row, 0, #hashes, "")
  end
  keep_literal(buffer, row, line)
  for pattern, group in pairs(SIGNED) do
    if line:find(pattern) then
      vim.api.nvim_buf_set_extmark(buffer, namespace, row, 0, { end_col = #line, hl_group = group })
    end
  end
end

local function mark_whole_line(state, row, line)
  local indent, fence, language = line:match("^( *)([`~][`~][`~]+)%s*([^%s`]*)[^`]*$")
  if state.fence and fence and language == "" and vim.startswith(fence, state.fence) then
    state.fence, state.block = nil, nil
  elseif state.block then
    code.add(state.block, row, line)
  elseif fence then
    state.fence, state.block = fence, code.block(state.buffer, language, #indent, state.path)
  else
    state.path = line:match("^%- %*%*%w+%*%* `(.-)`$") or state.path
    mark_prose(state.buffer, row, line)
  end
end

--- Mark the lines that now stand from row `first` on. The last of them may yet grow.
---@param state sage.Markup
---@param first integer
---@param lines string[]
function M.extend(state, first, lines)
  vim.api.nvim_buf_clear_namespace(state.buffer, namespace, first, -1)
  for index = 1, #lines - 1 do
    mark_whole_line(state, first + index - 1, lines[index])
  end
  if not state.block then
    mark_prose(state.buffer, first + #lines - 1, lines[#lines])
  end
end

return M
