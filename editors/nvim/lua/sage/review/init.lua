--- An agent's changes in Neovim's own diff mode: one tab, and one file at a time.
local files = require("sage.files")
local flow = require("sage.flow")
local hunks = require("sage.review.hunks")
local server = require("sage.server")
local sides = require("sage.review.sides")
local view = require("sage.view")

local M = {}

---@class sage.Review
---@field agent string
---@field scope table which changes, as arguments of `diff`
---@field windows table<sage.Side, integer>
---@field changes table the diff that is being read, without its lines
---@field index integer
---@field file? { path: string, old_path: string, status: string, added: integer, removed: integer }
---@field texts { before?: string, after?: string, hunks: sage.Hunk[] } of that file
---@field is_stale? boolean the agent has worked since

local reviews = {} ---@type table<string, sage.Review> by agent

local function is_open(review)
  return vim.iter(vim.tbl_values(review.windows)):all(vim.api.nvim_win_is_valid)
end

--- An agent's open review.
---@param agent string?
---@return sage.Review?
function M.of(agent)
  local review = reviews[agent]
  return review and is_open(review) and review or nil
end

--- The review that the cursor is in, and which side of it.
---@return sage.Review?, sage.Side?
function M.here()
  local review = M.of(vim.b.sage_agent)
  for side, window in pairs(review and review.windows or {}) do
    if window == vim.api.nvim_get_current_win() then
      return review, side
    end
  end
end

local function diff(review, arguments)
  local wanted = { agent = review.agent, stat = true }
  return server.try("diff", vim.tbl_extend("error", wanted, review.scope, arguments))
end

local function index_of(review, path)
  for index, file in ipairs(review.changes.files) do
    if file.path == path then
      return index
    end
  end
end

--- Put the cursor on a line, or with `onward` on the first hunk from that line on.
local function go_to(review, line, onward)
  local next_one = vim.iter(review.texts.hunks):find(function(hunk)
    return hunk.after ~= nil and hunk.after.last >= line
  end)
  local lines = { after = onward and next_one and next_one.after.first or line }
  lines.before = hunks.facing(review.texts.hunks, "after", lines.after)
  for side, window in pairs(review.windows) do
    vim.fn.win_execute(window, ("normal! %dGzvzz"):format(lines[side]))
  end
  sides.level(review)
end

local function step(by)
  return function()
    local review = M.here()
    if review and review.file then
      flow.run(M.show, review, (review.index + by - 1) % #review.changes.files + 1)
    end
  end
end

local function edit_real_file()
  local review, first = M.here(), M.lines(vim.fn.line("."), vim.fn.line("."))
  if review and review.file then
    local path = vim.fs.joinpath(review.changes.root, review.file.path)
    vim.cmd(("tabedit +%d %s"):format(first, vim.fn.fnameescape(path)))
  end
end

local function map_keys(buffer)
  view.map(buffer, {
    ["]f"] = step(1),
    ["[f"] = step(-1),
    gf = edit_real_file,
    a = "keep",
    A = "! keep",
    x = "discard",
    X = "! discard",
    u = "undo",
    c = "comment",
    D = "! comment",
    Q = "review",
    S = "! review",
    s = "send",
    p = "merge",
    C = "commit",
    R = function()
      flow.run(M.reload, (assert(M.here())))
    end,
    q = vim.cmd.tabclose,
    ["g?"] = function()
      vim.cmd("tab help sage-review")
    end,
  })
  for key, verb in pairs({ a = "keep", x = "discard", c = "comment", s = "send" }) do
    local options = { buffer = buffer, nowait = true, silent = true, desc = "Sage " .. verb }
    vim.keymap.set("x", key, (":Sage %s<CR>"):format(verb), options)
  end
end

--- In a flow: show one of the files, with the cursor on its first hunk or else on `line`.
---@param review sage.Review
---@param index integer
---@param line? integer
function M.show(review, index, line)
  local file, texts = review.changes.files[index], { before = "", after = "", hunks = {} }
  if file then
    local found, refusal = diff(review, { path = file.path, hunks = true })
    if not found and vim.tbl_get(refusal or {}, "data", "code") ~= "not_found" then
      flow.refuse(assert(refusal).message)
    end
    if not found or found.id ~= review.changes.id then
      view.say(review.agent .. "'s changes are no longer the same, so they were read again")
      return M.reload(review, file.path)
    end
    texts = found
    hunks.locate(texts.hunks)
  end
  if is_open(review) then
    review.index, review.file, review.texts = index, file, texts
    vim.iter(sides.draw(review)):each(map_keys)
    go_to(review, line or 1, not line)
  end
end

--- In a flow: read the changes again, and stay in the same place or go on to the next hunk.
---@param review sage.Review
---@param path? string the file to show, if not the present one
function M.reload(review, path)
  local changes, refusal = diff(review, {})
  if not is_open(review) then
    return
  end
  local present, line = review.file and review.file.path, vim.fn.line(".", review.windows.after)
  review.changes, review.is_stale = changes or flow.refuse(assert(refusal).message), false
  local index = index_of(review, path or present)
  M.show(review, index or math.max(math.min(review.index, #review.changes.files), 1))
  if is_open(review) and review.file and review.file.path == present then
    go_to(review, line, true)
  end
end

--- In a flow.
---@param agent string
---@param scope? table
function M.open(agent, scope)
  local review = { agent = agent, scope = scope or { all = true }, index = 1 }
  local changes, refusal = diff(review, {})
  review.changes = changes or flow.refuse(assert(refusal).message)
  local skipped = files.named("Not compared: ", review.changes.skipped)
  if #review.changes.files == 0 then
    flow.refuse(table.concat({ agent .. " has no changes to review", skipped[1] }, ". "))
  end
  review.texts = { hunks = {} }
  if M.of(agent) then
    review.windows = reviews[agent].windows
    vim.api.nvim_set_current_win(review.windows.after)
  else
    vim.cmd.tabnew()
    vim.bo.bufhidden = "wipe"
    local before = vim.api.nvim_get_current_win()
    review.windows =
      { before = before, after = vim.api.nvim_open_win(0, true, { split = "right" }) }
  end
  reviews[agent] = review
  M.show(review, 1)
  view.warn(skipped)
end

--- The lines of the agent's file that some lines of the current window stand for.
---@param first integer
---@param last integer
---@return integer first, integer last
function M.lines(first, last)
  local review, side = M.here()
  if review and side == "before" then
    local all = review.texts.hunks
    return hunks.facing(all, side, first), hunks.facing(all, side, last)
  end
  return first, last
end

--- Lines of a review as an attachment, under the file's real path. Nil outside a review.
---@param first integer
---@param last integer
---@return table?
function M.attachment(first, last)
  local review, side = M.here()
  return review
      and review.file
      and {
        path = vim.fs.joinpath(review.changes.root, review.file.path),
        lines = side == "after" and { first, last } or nil, -- the old ones are in no file now
        text = table.concat(vim.api.nvim_buf_get_lines(0, first - 1, last, true), "\n"),
      }
    or nil
end

server.on("agents", function(before)
  for name in pairs(reviews) do
    local review, now, was = M.of(name), server.agent(name), server.agent(name, before)
    if review and now and was and not vim.deep_equal(now.last, was.last) then
      review.is_stale = true
      sides.title(review)
    end
  end
end)

server.on("comments", function(agent)
  if M.of(agent) then
    sides.draw_comments(reviews[agent])
  end
end)

--- In a review's tab, a jump to a comment goes to the diff rather than to the file itself.
local function follow_quickfix(buffer)
  local item = vim.fn.getqflist()[vim.fn.getqflist({ idx = 0 }).idx] or {}
  local review = type(item.user_data) == "table" and M.of(item.user_data.sage_agent)
  local index = review and item.bufnr == buffer and index_of(review, item.module)
  local window = vim.api.nvim_get_current_win()
  if not (review and index and vim.fn.win_id2win(review.windows.after) > 0) then
    return
  end
  vim.schedule(function()
    if not vim.list_contains(vim.tbl_values(review.windows), window) then
      vim.api.nvim_win_close(window, false)
    end
    vim.api.nvim_set_current_win(review.windows.after)
    flow.run(M.show, review, index, item.lnum)
  end)
end

local group = vim.api.nvim_create_augroup("sage.review", {})
vim.api.nvim_create_autocmd("WinResized", {
  group = group,
  callback = function()
    for name, review in pairs(reviews) do
      if M.of(name) and vim.list_contains(vim.v.event.windows, review.windows.after) then
        sides.level(review)
      end
    end
  end,
})
vim.api.nvim_create_autocmd("BufWinEnter", {
  group = group,
  callback = function(event)
    if next(reviews) then
      follow_quickfix(event.buf)
    end
  end,
})

return M
