--- A floating window that shows what is to be decided, whole, and waits for a key.
local code = require("sage.code")
local flow = require("sage.flow")
local view = require("sage.view")

local M = {}

local WIDEST = 100

local namespace = vim.api.nvim_create_namespace("sage.sheet")

---@alias sage.Part [string, string?] text and its highlight, which may be "diff"
---@alias sage.Key [string, string] a key, and what it does

local function fill(buffer, parts)
  local lines, spans = {}, {}
  for _, part in ipairs(parts) do
    table.insert(spans, { first = #lines, group = part[2] })
    vim.list_extend(lines, vim.split(part[1]:gsub("\n$", ""), "\r?\n"))
    spans[#spans].last = #lines - 1
  end
  view.write(buffer, 0, lines)
  for _, span in ipairs(spans) do
    if span.group == "diff" then
      local block = code.block(buffer, "diff", 0)
      for row = span.first, span.last do
        code.add(block, row, lines[row + 1])
      end
    elseif span.group then
      local mark = { end_row = span.last, end_col = #lines[span.last + 1], hl_group = span.group }
      vim.api.nvim_buf_set_extmark(buffer, namespace, span.first, 0, mark)
    end
  end
end

local function footer(keys)
  local chunks = {}
  for _, key in ipairs(keys) do
    vim.list_extend(chunks, { { " " .. key[1], "SageName" }, { " " .. key[2] .. " ", "Normal" } })
  end
  return vim.list_extend(chunks, { { " q", "SageName" }, { " close ", "Normal" } })
end

local function float(buffer, title, keys)
  local width, room = math.min(vim.o.columns - 4, WIDEST), math.max(vim.o.lines - 6, 1)
  local place = { relative = "editor", row = 1, col = (vim.o.columns - width) / 2 - 1 }
  local look = { width = width, height = 1, style = "minimal", border = "rounded" }
  look.footer = footer(keys)
  local window = vim.api.nvim_open_win(buffer, true, vim.tbl_extend("error", place, look))
  local options = vim.wo[window][0]
  options.wrap, options.linebreak, options.smoothscroll = true, true, true
  options.conceallevel, options.foldenable, options.statuscolumn = 0, false, " "
  options.diff, options.scrollbind, options.cursorbind, options.winbar = false, false, false, ""
  options.winhighlight = "NormalFloat:Normal,FloatBorder:SageQuiet"
  local needed = vim.api.nvim_win_text_height(window, {}).all
  place.height = math.min(needed, room)
  place.row = (room - place.height) / 2 + 1
  place.title = { { " " .. view.one_line(title) .. " ", "SageName" } }
  if needed > room then
    table.insert(
      place.title,
      { ("scroll for %d more lines "):format(needed - room), "SageWaiting" }
    )
  end
  vim.api.nvim_win_set_config(window, place)
  return window
end

--- In a flow: return the key that is pressed. To close the window or leave it ends the flow.
---@param title string
---@param parts sage.Part[]
---@param keys sage.Key[]
---@param syntax? string
---@return string
function M.ask(title, parts, keys, syntax)
  local buffer, previous = vim.api.nvim_create_buf(false, true), vim.api.nvim_get_current_win()
  vim.bo[buffer].bufhidden, vim.bo[buffer].modeline = "wipe", false
  fill(buffer, parts)
  vim.cmd.stopinsert()
  local window = float(buffer, title, keys)
  vim.bo[buffer].syntax = syntax or ""
  code.colour(buffer)
  local function close()
    pcall(vim.api.nvim_win_close, window, true) -- leaving it closes it too
  end
  vim.api.nvim_create_autocmd("WinLeave", { buffer = buffer, callback = vim.schedule_wrap(close) })
  return flow.await(function(resume)
    local actions = { q = close, ["<Esc>"] = close }
    for _, key in ipairs(keys) do
      actions[key[1]] = function()
        close()
        vim.fn.win_gotoid(previous)
        resume(key[1])
      end
    end
    view.map(buffer, actions)
  end)
end

--- Add a part for each of some texts, under a blank line.
---@param parts sage.Part[]
---@param lead string
---@param texts string[]?
---@param group? string
function M.list(parts, lead, texts, group)
  for index, text in ipairs(texts or {}) do
    local gap = index == 1 and #parts > 0 and "\n" or ""
    table.insert(parts, { gap .. lead .. view.one_line(text), group })
  end
end

return M
