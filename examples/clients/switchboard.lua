-- A Neovim 0.11+ plugin. Put it in ~/.config/nvim/plugin/, and try:
--   :Swb demo.add {"a": 18, "b": 24}
-- The result goes below the cursor.

local client

local function connect()
  if not client or client.is_closing() then
    client = vim.lsp.rpc.start({ "swb", "rpc" })
    client.request("initialize", { clientInfo = { name = "neovim" }, cwd = vim.fn.getcwd() }, function() end)
  end
  return client
end

vim.api.nvim_create_user_command("Swb", function(command)
  local name, json = command.args:match("^(%S+)%s*(.*)$")
  local params = { name = name, arguments = vim.json.decode(json == "" and "{}" or json) }
  local buffer, row = vim.api.nvim_get_current_buf(), vim.fn.line(".")
  connect().request("tools/call", params, function(err, result)
    if err then
      return vim.notify(err.message, vim.log.levels.ERROR)
    end
    local texts = vim.tbl_map(function(part)
      return part.text or ("[" .. part.type .. "]")
    end, result.content)
    vim.api.nvim_buf_set_lines(buffer, row, row, false, vim.split(table.concat(texts, "\n"), "\n"))
  end)
end, { nargs = "+", desc = "Call an MCP tool through Switchboard" })
