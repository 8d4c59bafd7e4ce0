vim.filetype.add({ extension = { ap = "aporia" } })
