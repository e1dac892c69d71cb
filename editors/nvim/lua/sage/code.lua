--- Colours for code and diffs within other text. Neovim comes with few Tree-sitter parsers and
--- many syntax files, so the colours are read from those, for the rows on the screen only.
local M = {}

local CONTEXT = 60 -- rows above, in which a string or a comment may have begun
local WIDEST = 300
local PLAIN, CHANGED, COLOURED = 101, 102, 103 -- priorities, above Tree-sitter's

---@class sage.Block
---@field buffer integer
---@field indent integer
---@field is_diff boolean
---@field filetype? string
---@field first? integer the row on which this file's code starts
---@field previous? string

local namespace = vim.api.nvim_create_namespace("sage.code")
local scratch = {} ---@type table<string, integer> a buffer for each filetype
---@type table<integer, table<integer, { text: string, column: integer, first: integer, filetype?: string }>>
local rows = {} -- by buffer and row. A row loses its filetype once it has its colours

local function mark(buffer, row, from, to, group, priority)
  local extent = to and { end_col = to } or { end_row = row + 1, hl_eol = true }
  local options = vim.tbl_extend("error", extent, { hl_group = group, priority = priority })
  vim.api.nvim_buf_set_extmark(buffer, namespace, row, from, options)
end

local function scratch_for(filetype)
  if not (scratch[filetype] and vim.api.nvim_buf_is_loaded(scratch[filetype])) then
    local buffer = vim.api.nvim_create_buf(false, true)
    scratch[filetype], vim.bo[buffer].undolevels = buffer, -1
    vim.api.nvim_buf_call(buffer, function()
      vim.bo.syntax = filetype
    end)
  end
  return scratch[filetype]
end

--- Colour a row as `line` of the current buffer, which has the same text.
local function copy_colours(buffer, row, line)
  local code, start, group = rows[buffer][row], 0, 0
  local width = math.min(#code.text, WIDEST)
  for column = 0, width do
    local here = column < width and vim.fn.synID(line, column + 1, 1) or 0
    if here ~= group and group ~= 0 then
      mark(buffer, row, code.column + start, code.column + column, group, COLOURED)
    end
    if here ~= group then
      start, group = column, here
    end
  end
  code.filetype = nil
end

--- Colour the rows of one piece of code, from `row` to no further than `bottom`.
local function colour(buffer, row, bottom)
  local code, lines = rows[buffer], {}
  local first, last = math.max(code[row].first, row - CONTEXT), row
  while last < bottom and code[last + 1] and code[last + 1].first == code[row].first do
    last = last + 1
  end
  for each = first, last do
    table.insert(lines, code[each].text)
  end
  vim.api.nvim_buf_call(scratch_for(code[row].filetype), function()
    vim.api.nvim_buf_set_lines(0, 0, -1, true, lines)
    for each = row, last do
      if code[each].filetype then
        copy_colours(buffer, each, each - first + 1)
      end
    end
  end)
end

--- Colour what has come into view.
---@param buffer integer
function M.colour(buffer)
  for _, window in ipairs(rows[buffer] and vim.fn.win_findbuf(buffer) or {}) do
    local cursor, height = vim.fn.line(".", window), vim.api.nvim_win_get_height(window) * 2
    for row = math.max(cursor - height, 0), cursor + height do
      if rows[buffer][row] and rows[buffer][row].filetype then
        colour(buffer, row, cursor + height)
      end
    end
  end
end

--- Drop all that is known of a buffer, whose text is about to be replaced.
---@param buffer integer
function M.forget(buffer)
  rows[buffer] = nil
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
end

local function filetype_of(path)
  return path and vim.filetype.match({ filename = path, contents = { "" } })
end

--- Begin a block of code. A diff is in the language of `path`, until it names another file.
---@param buffer integer
---@param language string as it stands after a fence
---@param indent integer
---@param path? string
---@return sage.Block
function M.block(buffer, language, indent, path)
  local is_diff, filetype = language == "diff", nil
  if is_diff then
    filetype = filetype_of(path)
  elseif language:find("^[%w_]+$") then
    filetype = filetype_of("code." .. language) or language
  end
  rows[buffer] = rows[buffer] or {}
  return { buffer = buffer, indent = indent, is_diff = is_diff, filetype = filetype }
end

--- Mark a line of a diff. Returns whether it holds code of the new file.
local function mark_change(block, row, column, text)
  local sign, previous = text:sub(1, 1), block.previous or ""
  block.previous = text
  if text:find("^%+%+%+ ") and previous:find("^%-%-%- ") then
    block.filetype, block.first = filetype_of(text:sub(5)), row
    vim.api.nvim_buf_clear_namespace(block.buffer, namespace, row - 1, row)
    mark(block.buffer, row - 1, column, column + #previous, "SageQuiet", CHANGED)
    sign = "@"
  end
  local group = ({ ["+"] = "SageAdded", ["-"] = "SageRemoved" })[sign]
  if group then
    mark(block.buffer, row, column, nil, group, CHANGED)
  elseif sign ~= " " then
    mark(block.buffer, row, column, column + #text, "SageQuiet", CHANGED)
  end
  return sign == "+" or sign == " "
end

--- Add a whole line to a block.
---@param block sage.Block
---@param row integer from 0
---@param line string
function M.add(block, row, line)
  local column = math.min(block.indent, #line:match("^ *"))
  local text = line:sub(column + 1)
  if vim.b[block.buffer].ts_highlight then -- which gives a whole block one colour
    mark(block.buffer, row, 0, #line, "SageCode", PLAIN)
  end
  if block.is_diff then
    text, column = mark_change(block, row, column, text) and text:sub(2) or "", column + 1
  end
  block.first = block.first or row
  rows[block.buffer][row] =
    { text = text, column = column, first = block.first, filetype = block.filetype }
end

local group = vim.api.nvim_create_augroup("sage.code", {})
vim.api.nvim_create_autocmd({ "WinScrolled", "BufWinEnter" }, {
  group = group,
  callback = vim.schedule_wrap(function()
    vim.iter(rows):each(M.colour)
  end),
})
vim.api.nvim_create_autocmd("BufUnload", {
  group = group,
  callback = function(event)
    rows[event.buf] = nil
  end,
})

return M
