-- What the scripts beside this share. test_neovim.py runs them with the plugin on the runtime path.

local complaint
vim.lsp.handlers["window/showMessage"] = function(_, shown)
  if shown.type < vim.lsp.protocol.MessageType.Info then
    complaint = shown.message
  end
end

-- What the user sees. Neovim can hold new hints and lenses and yet go on drawing the old ones.
local function screen()
  vim.cmd.redraw()
  local rows = {}
  for row = 1, vim.o.lines do
    local cells = {}
    for column = 1, vim.o.columns do
      cells[column] = vim.fn.screenstring(row, column)
    end
    rows[row] = table.concat(cells)
  end
  return table.concat(rows, "\n")
end

-- A user's Neovim often redraws between the server's call for new hints and its answer. This one always does.
local refresh_hints = vim.lsp.handlers["workspace/inlayHint/refresh"]
vim.lsp.handlers["workspace/inlayHint/refresh"] = function(...)
  local answer = refresh_hints(...)
  vim.cmd("redraw!")
  return answer
end

local function await(what, look)
  local came = vim.wait(120000, function()
    return complaint ~= nil or look()
  end, 20)
  assert(came and not complaint, complaint or ("timed out waiting for " .. what .. " in\n" .. screen()))
end

local function errors()
  return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR })
end

-- Waits for a row of the screen that has `words` somewhere after `start`.
local function await_row(start, words)
  await(words, function()
    return screen():find(vim.pesc(start) .. "[^\n]*" .. vim.pesc(words))
  end)
end

local function apply(title)
  await(title, function()
    local before = vim.b.changedtick
    vim.lsp.buf.code_action({
      apply = true,
      filter = function(action)
        return action.title:find(title) ~= nil
      end,
    })
    return vim.wait(12000, function()
      return vim.b.changedtick ~= before
    end)
  end)
end

vim.o.columns = 160
vim.lsp.config("aporia", { settings = { aporia = { budget = 2000 } } })

return await, await_row, errors, apply
