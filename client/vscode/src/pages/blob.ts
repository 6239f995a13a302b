// Names binary content for the dialog that saves it.

import type { Blob } from "./messages";

/** A server's words give the name no folder and no leading dot. */
export function blob(data: string, mimeType?: string | null, uri?: string | null): Blob {
  const given = /\/(\w[\w.-]*\.\w+)$/.exec(uri?.slice(-200) ?? "")?.[1];
  const extension = /^\w+\/([a-z\d]{2,4})\b(?!-)/.exec(mimeType ?? "")?.[1] ?? "bin";
  return { data, mimeType: mimeType ?? undefined, fileName: given ?? `result.${extension}` };
}
