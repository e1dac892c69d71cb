--- Reading an agent's changes, deciding on each, and commenting.
local comments = require("sage.review.comments")
local decisions = require("sage.review.decisions")
local files = require("sage.files")
local flow = require("sage.flow")
local hunks = require("sage.review.hunks")
local orders = require("sage.order")
local reviews = require("sage.review")
local server = require("sage.server")
local sheet = require("sage.sheet")
local sides = require("sage.review.sides")
local view = require("sage.view")

---@type table<string, fun(order: sage.Order)>
local M = {}

local SCOPES = { [""] = { all = true }, last = { last = true }, since = { since_review = true } }

function M.diff(order)
  local scope = SCOPES[order.text]
    or tonumber(order.text) and { turn = tonumber(order.text) }
    or flow.refuse(order.text .. " is not last, since or the number of a turn")
  reviews.open(orders.agent(order).name, scope)
end

--- The hunks under the cursor, in the range or in the file. Any off the screen are shown first.
local function chosen(order, verb)
  local review, side = reviews.here()
  if not (review and side and review.file) then
    return flow.refuse(("there is nothing to %s here; :Sage diff shows the changes"):format(verb))
  end
  local all, path = review.texts.hunks, review.file.path
  local found = order.bang and all or hunks.within(all, side, order.lines[1], order.lines[2])
  if #found == 0 then
    flow.refuse("the cursor is on no change; ]c goes to the next")
  end
  decisions.refuse_unsaved(
    server.require(review.agent),
    review.changes,
    { path, review.file.old_path }
  )
  local ids, patch = {}, ("--- %s\n+++ %s\n"):format(review.file.old_path, path)
  for index, hunk in ipairs(found) do
    ids[index], patch = hunk.id, patch .. hunk.patch
  end
  if not sides.are_visible(review, found) then
    sheet.ask(
      "That is more than is on the screen",
      { { patch, "diff" } },
      { { "y", verb .. " it" } }
    )
  end
  return review, ids
end

function M.keep(order)
  local review, ids = chosen(order, "keep")
  -- `merge` knows only the id of the whole diff. A hunk's id vouches for its own lines.
  local expect = review.scope.all and review.changes.id or nil
  decisions.make("merge", { agent = review.agent, only = ids, expect = expect }, "Kept in")
end

function M.discard(order)
  local review, ids = chosen(order, "discard")
  local wanted = { agent = review.agent, only = ids, expect = review.changes.id }
  decisions.make("discard", vim.tbl_extend("error", wanted, review.scope), "Discarded from")
end

function M.undo(order)
  decisions.undo(orders.agent(order))
end

--- The agent's file that the current window shows, and its text there if that is a review's.
local function commented_file(order)
  local review, file = reviews.here(), files.of(0)
  if review and review.file then
    return review.agent, review.changes.root, review.file.path, review.texts.after
  end
  local name = orders.agent(order).name
  local root = server.call("review", { agent = name }).root
  local path = file and vim.fs.relpath(root, file)
    or flow.refuse(("that is not a file of %s's; comment in :Sage diff %s"):format(name, name))
  files.refuse_unsaved({ root }, { path })
  return name, root, path
end

local function delete_comment(name, file, first, last)
  local here = vim.tbl_filter(function(comment)
    return math.max(comment.start, 1) <= last and math.max(comment["end"], 1) >= first
  end, comments.on_file(file))
  if #here == 0 then
    flow.refuse("there is no comment on this line")
  end
  local comment = #here == 1 and here[1]
    or flow.select("Delete", here, function(each)
      return view.one_line(each.text)
    end)
  server.call("comment", { agent = name, delete = comment.id })
  view.say("Deleted: " .. comment.text)
end

function M.comment(order)
  local first, last = reviews.lines(order.lines[1], order.lines[2])
  local name, root, path, shown = commented_file(order)
  if order.bang then
    return delete_comment(name, vim.fs.joinpath(root, path), first, last)
  end
  if order.typed and order.typed ~= name then -- a review needs no name before the text
    order.text = order.words
  end
  local lines = first == last and ":" .. first or (":%d-%d"):format(first, last)
  local place = shown == "" and path or path .. lines
  local asking = { title = "Comment on " .. place, kind = "comment", does = "keeps it" }
  orders.with_text(order, asking, function(text)
    local now = shown and server.try("diff", { agent = name, path = path, stat = true, all = true })
    if now and now.after ~= shown then
      decisions.refresh(name)
      flow.refuse(path .. " has changed since it was shown; your text is kept for the next comment")
    end
    server.call("comment", { agent = name, place = place, text = text })
  end)
end

local function review_by(name, reviewer)
  view.say(("%s is reading %s's changes"):format(reviewer, name))
  if #server.call("review", { agent = name, by = reviewer }).reviewing > 0 then
    flow.refuse(("the reviewer waits for :Sage approve; then use :Sage review %s"):format(name))
  end
  view.say(("%s has read it: :Sage review %s lists the comments"):format(reviewer, name))
end

function M.review(order)
  local name = orders.agent(order).name
  if order.bang then
    server.call("review", { agent = name, send = true })
    view.say("The comments are sent to " .. name)
  elseif order.text ~= "" then
    review_by(name, order.text)
  else
    comments.list(name)
  end
end

return M
