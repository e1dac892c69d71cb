--- A buffer in which to write a message of several lines.
local flow = require("sage.flow")
local view = require("sage.view")

local M = {}

local HEIGHT = 6

--- A message that was refused. The next prompt starts from it, so that nothing typed is lost.
local unsent = ""

---@param title string
---@param deliver fun(text: string) runs in a flow
function M.open(title, deliver)
  local buffer = vim.api.nvim_create_buf(false, true)
  pcall(vim.api.nvim_buf_set_name, buffer, "sage:///" .. title) -- another may have that name
  local place = { win = view.window("panel") or -1, split = "below", height = HEIGHT }
  local window = vim.api.nvim_open_win(buffer, true, place)
  local options = vim.wo[window][0]
  vim.bo[buffer].bufhidden, vim.bo[buffer].filetype = "wipe", "markdown"
  options.number, options.relativenumber, options.statuscolumn = false, false, " "
  options.conceallevel, options.winfixheight, options.fillchars = 0, true, "eob: "
  view.bar(window, { { title, "SageName" }, { " CTRL-S sends", "SageQuiet" } })

  local function send()
    local text = table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n")
    vim.cmd.stopinsert()
    if text:find("%S") then
      vim.api.nvim_buf_delete(buffer, {})
      unsent = text
      flow.run(function()
        deliver(text)
        unsent = ""
      end)
    end
  end
  vim.api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(unsent, "\n"))
  unsent = ""
  vim.keymap.set({ "n", "i" }, "<C-s>", send, { buffer = buffer, desc = "Send" })
  view.map(buffer, { ["<CR>"] = send, q = view.KEYS.q })
  vim.cmd.startinsert()
end

return M
