if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("The Aporia plugin needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

for name, command in pairs({
  AporiaRun = { "run", "Run a campaign on this model or function" },
  AporiaCancel = { "cancel", "Cancel the campaign" },
  AporiaAtlas = { "show_atlas", "Open the atlas of this model or function in a browser" },
  AporiaIR = { "show_ir", "Show the A-IR of this model or function" },
}) do
  vim.api.nvim_create_user_command(name, function()
    require("aporia")[command[1]](vim.api.nvim_get_current_buf())
  end, { desc = command[2] })
end

vim.lsp.enable("aporia")
