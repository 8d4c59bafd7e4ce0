-- Override any of this with vim.lsp.config("aporia", { ... }).
return {
  cmd = { "aporia", "lsp" },
  filetypes = { "aporia", "python", "c" },
  root_markers = { "aporia.toml", "pyproject.toml", ".git" },
  init_options = { plugin = true },
  -- That of Python's servers. Neovim warns when the servers of one buffer count differently.
  capabilities = { general = { positionEncodings = { "utf-16" } } },
  on_attach = function(client, buffer)
    require("aporia").on_attach(client, buffer)
  end,
  commands = {
    ["aporia.showAtlas"] = function(command, context)
      require("aporia").show_atlas(context.bufnr, command.arguments[2])
    end,
  },
  handlers = {
    ["aporia/status"] = function(_, status)
      require("aporia").on_status(status)
    end,
  },
}
