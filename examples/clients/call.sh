#!/bin/sh
# One request in, one reply out.
echo '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"demo.add","arguments":{"a":18,"b":24}}}' | swb rpc
