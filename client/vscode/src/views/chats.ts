// The Chats view: the stored chats of every client, with a mark on those that need the user.

import * as vscode from "vscode";
import type { Chats } from "../chats";
import { count, joined, line, visible } from "../text";
import { running } from "./rows";
import { icon, look } from "./states";

/** Each row is a chat's name. */
export function showChats(chats: Chats): vscode.Disposable {
  const view = vscode.window.createTreeView<string>("switchboard.chats", {
    treeDataProvider: {
      onDidChangeTreeData: chats.onDidChange,
      getChildren: (parent) => (parent ? [] : chats.all.map(({ name }) => name)),
      getTreeItem: (name) => chatItem(chats, name),
    },
  });
  chats.onDidChange(() => {
    const value = chats.approvals.length;
    view.badge = { value, tooltip: `${count(value, "call")} to approve` };
  });
  return view;
}

function chatItem(chats: Chats, name: string): vscode.TreeItem {
  const chat = chats.named(name);
  const isWaiting = chats.waitingIn(name).length > 0;
  const used = chat && new Date(chat.updatedAt).toLocaleString();
  return {
    id: name,
    label: line(chat?.title || name),
    description: line(joined(" · ", [isWaiting && "needs approval", name])),
    tooltip: visible(joined("\n", [chat?.title, name, chat?.model, chat?.folder, used])),
    iconPath: isWaiting
      ? icon("shield", look("untrusted").color)
      : icon(chat?.running ? "loading~spin" : "comment-discussion"),
    command: running("openChat", name),
  };
}
