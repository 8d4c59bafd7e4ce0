-- Override any of this with vim.lsp.config("aporia", { ... }).
return {
  cmd = { "aporia", "lsp" },
  filetypes = { "aporia" },
  root_markers = { "aporia.toml", "pyproject.toml", ".git" },
  init_options = { plugin = true },
  commands = {
    ["aporia.showAtlas"] = function(_, context)
      require("aporia").show_atlas(context.bufnr)
    end,
  },
  handlers = {
    ["aporia/status"] = function(_, status)
      require("aporia").on_status(status)
    end,
  },
}
