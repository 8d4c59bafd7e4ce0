local await, await_row, errors, apply = dofile(vim.fs.dirname(arg[0]) .. "/helpers.lua")

vim.cmd.edit(arg[1])
await_row("area", ": m^2")

vim.api.nvim_win_set_cursor(0, { 6, 19 })
vim.lsp.buf.hover()
await("the unit on hover", function()
  local window = vim.b.lsp_floating_preview
  local lines = window and vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, false) or {}
  return table.concat(lines):find("is an area in m^2", 1, true)
end)

vim.cmd("6substitute/return start/& + speed * t/")
await("the mistake", function()
  return #errors() == 1 and errors()[1].code == "unit-mismatch"
end)
vim.api.nvim_win_set_cursor(0, { 6, 14 })
apply("speed / 3.6")
await("the mistake to go", function()
  return #errors() == 0
end)
vim.cmd.write()
