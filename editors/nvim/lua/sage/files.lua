--- The files on disk, which sage reads and writes, and the buffers that stand for them.
local flow = require("sage.flow")

local M = {}

--- The real path of a buffer's file, or nil if it is no file.
---@param buffer integer
---@return string?
function M.of(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  return vim.bo[buffer].buftype == "" and name ~= "" and vim.fn.resolve(name) or nil
end

--- In a flow: stop if one of these paths, from any of the roots, has edits that are not saved.
---@param roots string[]
---@param paths? string[] without them, any file under the roots
function M.refuse_unsaved(roots, paths)
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1 })) do
    local file = M.of(info.bufnr)
    for _, root in ipairs(file and roots or {}) do
      local path = vim.fs.relpath(root, file or "")
      if path and (not paths or vim.list_contains(paths, path)) then
        flow.refuse(path .. " has edits that are not saved; write it or undo them first")
      end
    end
  end
end

--- Reload the files that sage or an agent has written, but none that would bring up a question.
function M.reload()
  for _, info in ipairs(vim.fn.getbufinfo({ bufloaded = 1, buflisted = 1 })) do
    local autoread = vim.api.nvim_buf_call(info.bufnr, function()
      return vim.o.autoread
    end)
    if autoread and info.changed == 0 and vim.fn.filereadable(info.name) == 1 then
      vim.cmd("silent! checktime " .. info.bufnr)
    end
  end
end

--- A list that holds one line naming the paths, or nothing if there are none.
---@param lead string
---@param paths string[]?
---@return string[]
function M.named(lead, paths)
  return paths and #paths > 0 and { lead .. table.concat(paths, ", ") } or {}
end

return M
