--- Drawing one file of a review, as it was and as it is, in diff mode.
local comments = require("sage.review.comments")
local hunks = require("sage.review.hunks")
local view = require("sage.view")

local M = {}

local namespace = vim.api.nvim_create_namespace("sage.review")

local function fill(review, side, path, text)
  local window = review.windows[side]
  local buffer = view.buffer(("sage://%s/%s/%s"):format(review.agent, side, path))
  local lines = vim.split(((text or "(not text)"):gsub("\n$", "")), "\n", { plain = true })
  vim.b[buffer].sage_agent = review.agent
  view.write(buffer, 0, lines)
  vim.api.nvim_win_set_buf(window, buffer)
  vim.api.nvim_win_call(window, function()
    vim.bo.filetype = vim.filetype.match({ filename = path, contents = lines }) or ""
    vim.cmd.diffthis()
  end)
  vim.wo[window][0].foldcolumn, vim.wo[window][0].signcolumn = "0", "yes:1"
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  return buffer
end

--- A bracket along each hunk, since one may hold several of what Neovim shows as changes.
local function bracket(buffer, span)
  for line = span.first, math.min(span.last, vim.api.nvim_buf_line_count(buffer)) do
    local sign = span.first == span.last and "["
      or line == span.first and "┌"
      or line == span.last and "└"
      or "│"
    local mark = { sign_text = sign, sign_hl_group = "SageHunk" }
    vim.api.nvim_buf_set_extmark(buffer, namespace, line - 1, 0, mark)
  end
end

--- What is worth knowing beyond the lines, such as a new mode.
local function remarks(review)
  local found = { review.is_stale and "changed since; R reloads" or nil }
  for _, hunk in ipairs(review.texts.hunks) do
    table.insert(found, not hunk.after and hunk.patch or "")
  end
  if vim.list_contains(review.changes.overlaps, review.file.path) then
    table.insert(found, "with later edits by someone else")
  end
  return vim.trim(table.concat(found, " "))
end

---@param review sage.Review
function M.title(review)
  local file, windows = review.file, review.windows
  if not file then
    view.bar(windows.before, { { "u undo, q close", "SageQuiet" } })
    return view.bar(windows.after, { { "Nothing is left to review", "SageDone" } })
  end
  local place = ("%d of %d"):format(review.index, #review.changes.files)
  view.bar(windows.before, {
    { file.old_path, "SageName" },
    { " a keep, x discard, c comment, g? more", "SageQuiet" },
  })
  view.bar(windows.after, {
    { file.path, "SageName" },
    { "+" .. file.added, "SageDone" },
    { "-" .. file.removed, "SageFailed" },
    { remarks(review), "SageWaiting" },
    { (" %s by %s, %s"):format(file.status, review.agent, place), "SageQuiet" },
  })
end

---@param review sage.Review
function M.draw_comments(review)
  local file = review.file and vim.fs.joinpath(review.changes.root, review.file.path)
  comments.draw(vim.api.nvim_win_get_buf(review.windows.after), file, {
    buffer = vim.api.nvim_win_get_buf(review.windows.before),
    facing = function(line)
      return hunks.facing(review.texts.hunks, "after", line)
    end,
  })
end

---@param review sage.Review
---@return integer[] buffers
function M.draw(review)
  local file, texts = review.file or { path = "", old_path = "" }, review.texts
  local before = fill(review, "before", file.old_path, texts.before)
  local after = fill(review, "after", file.path, texts.after)
  vim.fn.win_execute(review.windows.after, "diffupdate")
  for _, hunk in ipairs(texts.hunks) do
    if hunk.after then
      bracket(after, hunk.after)
    end
  end
  M.title(review)
  M.draw_comments(review)
  return { before, after }
end

--- Bring the sides level. Diff mode does that only when one of them scrolls.
---@param review sage.Review
function M.level(review)
  vim.api.nvim_win_call(review.windows.after, function()
    local place = vim.fn.winsaveview()
    vim.cmd("normal! " .. vim.keycode("<C-E><C-Y>"))
    vim.fn.winrestview(place)
    vim.cmd("normal! zv")
  end)
end

--- Whether every changed line of some hunks is on the screen.
---@param review sage.Review
---@param chosen sage.Hunk[]
---@return boolean
function M.are_visible(review, chosen)
  for side, window in pairs(review.windows) do
    local top, bottom = vim.fn.line("w0", window), vim.fn.line("w$", window)
    for _, hunk in ipairs(chosen) do
      local span, sign = hunk[side], side == "after" and "\n+" or "\n-"
      if span and hunk.patch:find(sign, 1, true) and (span.first < top or span.last > bottom) then
        return false
      end
    end
  end
  return true
end

return M
