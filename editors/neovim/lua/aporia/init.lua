local M = {}

local NO_SERVER = "Aporia's server is not running for this buffer. It needs a .ap file, and the aporia command on PATH: "
  .. "run `uv tool install .` in a clone of Aporia."

-- The server takes a fraction of this to start, so `nvim model.ap +AporiaRun` works.
local START_MILLISECONDS = 5000

local function client_of(buffer)
  local function attached()
    return vim.lsp.get_clients({ name = "aporia", bufnr = buffer })[1]
  end
  if vim.bo[buffer].filetype == "aporia" then
    vim.wait(START_MILLISECONDS, function()
      return attached() ~= nil or vim.fn.executable(vim.lsp.config.aporia.cmd[1]) == 0
    end, 20)
  end
  return attached()
end

-- If a command gives nothing, the server has told the user why.
local function execute(buffer, command, on_result)
  local client = client_of(buffer)
  if not client then
    return vim.notify(NO_SERVER, vim.log.levels.ERROR)
  end
  local params = { command = command, arguments = { vim.uri_from_bufnr(buffer) } }
  client:request("workspace/executeCommand", params, function(failure, result)
    if failure then
      vim.notify("Aporia: " .. failure.message, vim.log.levels.ERROR)
    elseif result and on_result then
      on_result(result)
    end
  end, buffer)
end

function M.run(buffer)
  execute(buffer, "aporia.run", function(report)
    if report.verdict and vim.api.nvim_buf_is_valid(buffer) then
      vim.notify("Aporia: " .. (vim.b[buffer].aporia_status or ""))
    end
  end)
end

function M.cancel(buffer)
  execute(buffer, "aporia.cancel")
end

function M.show_atlas(buffer)
  execute(buffer, "aporia.atlas", function(page)
    local path = vim.fn.tempname() .. ".html"
    vim.fn.writefile(vim.split(page.html, "\n"), path)
    local _, failure = vim.ui.open(path)
    vim.notify(failure and ("Aporia: open " .. path .. " in a browser") or "Aporia: the atlas is in your browser")
  end)
end

function M.show_ir(buffer)
  execute(buffer, "aporia.ir", function(text)
    local listing = vim.api.nvim_create_buf(false, true)
    vim.api.nvim_buf_set_lines(listing, 0, -1, false, vim.split(text, "\n", { trimempty = true }))
    vim.bo[listing].modifiable = false
    vim.bo[listing].bufhidden = "wipe"
    vim.api.nvim_open_win(listing, false, { split = "right" })
  end)
end

function M.on_attach(buffer)
  vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  if vim.lsp.codelens.enable then -- from Neovim 0.12
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  end
end

local function refresh_lens(buffer, state)
  local lenses, filter = vim.lsp.codelens, { bufnr = buffer }
  if not lenses.enable then
    lenses.refresh(filter)
  elseif state ~= vim.b[buffer].aporia_state and state ~= "stale" and lenses.is_enabled(filter) then
    -- Once a buffer has been edited, Neovim 0.12 ignores the server's call to refresh until lenses start anew.
    lenses.enable(false, filter)
    lenses.enable(true, filter)
  end
  vim.b[buffer].aporia_state = state
end

-- Keeps b:aporia_status, for a status line.
function M.on_status(status)
  local buffer = vim.uri_to_bufnr(status.uri)
  if vim.api.nvim_buf_is_loaded(buffer) then
    vim.b[buffer].aporia_status = status.summary
    vim.cmd.redrawstatus()
    refresh_lens(buffer, status.state)
  end
end

return M
