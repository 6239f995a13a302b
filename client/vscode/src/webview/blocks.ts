// What the extension and its page say to each other.

export interface TextBlock {
  style: "heading" | "text" | "code" | "note" | "error";
  text: string;
}

export interface ImageBlock {
  style: "image";
  mimeType: string;
  /** In base64. */
  data: string;
}

export type Block = TextBlock | ImageBlock;

/** Keeps the first `keep` blocks and puts others after them, or adds text to the last block. */
export type Change = { keep: number; blocks: Block[] } | { append: string };
