vim.bo.commentstring = "# %s"
vim.bo.comments = "s1:/*,mb:*,ex:*/,://,:#"
vim.bo.expandtab = true
vim.bo.shiftwidth = 2
vim.bo.smartindent = true
-- Here the hints are the results, and their usual colour is too faint to read.
vim.api.nvim_set_hl(0, "AporiaHint", { link = "Comment", default = true })
vim.opt_local.winhighlight:append({ LspInlayHint = "AporiaHint", LspCodeLens = "AporiaHint" })
vim.b.undo_ftplugin = "setlocal commentstring< comments< expandtab< shiftwidth< smartindent< winhighlight<"
