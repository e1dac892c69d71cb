if vim.g.loaded_sage then
  return
end
vim.g.loaded_sage = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("sage needs Neovim 0.11 or later", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Sage", function(typed)
  require("sage.command").run(typed)
end, {
  desc = "Run, watch and steer coding agents",
  nargs = "*",
  range = true,
  bang = true,
  complete = function(lead, line, column)
    return require("sage.command").complete(lead, line:sub(1, column))
  end,
})

for group, link in pairs({
  SageName = "Title",
  SageRunning = "DiagnosticInfo",
  SageWaiting = "DiagnosticWarn",
  SageDone = "DiagnosticOk",
  SageFailed = "DiagnosticError",
  SageQuiet = "Comment",
  SageCode = "Normal",
  SageAdded = "DiffAdd",
  SageRemoved = "DiffDelete",
  SageHunk = "DiagnosticInfo",
  SageComment = "DiagnosticVirtualTextWarn",
}) do
  vim.api.nvim_set_hl(0, group, { link = link, default = true })
end

vim.schedule(function()
  require("sage.editor").start()
end)
