-- Uses the example's command as a person would. An error here makes Neovim exit with 1.
dofile("examples/clients/switchboard.lua")

local complaint
vim.notify = function(message)
  complaint = message
end

local function expect(command, done)
  vim.cmd(command)
  assert(vim.wait(90000, done), command .. " had no effect; last message: " .. tostring(complaint))
end

local function inserted(text)
  return function()
    return vim.fn.getline(2) == text
  end
end

expect('Swb demo.add {"a": 18, "b": 24}', inserted("42"))
expect("Swb demo.counter", inserted("1"))
expect("Swb demo.counter", inserted("2"))
expect("Swb demo.missing", function()
  return complaint ~= nil and complaint:find("missing") ~= nil
end)
print("The Neovim example works.\n")
