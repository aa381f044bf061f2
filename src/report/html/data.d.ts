// The page's data, as data.rs writes it.

interface Page {
  summary: string;
  legend: string;
  total: number;
  unchecked: string[];
  findings: Finding[];
  kernels: Kernel[];
}

type Severity = "error" | "warning" | "note";

interface Finding {
  rule: string;
  severity: Severity;
  place: string;
  message: string;
  help: string | null;
  related: string[];
}

interface Kernel {
  name: string;
  signature: string;
  symbol: string;
  place: string;
  arch: string;
  figures: [text: string, value: number | null][];
  findings: Finding[];
  occupancy: Occupancy | null;
  pressure: [line: number, live: number][];
  lines: Lines | null;
  frames: Frame[];
  depth: number;
  mix: [name: string, count: number][];
  block_count: number;
  blocks: Block[];
}

interface Lines {
  advice: string[];
  caveats: string[];
  rows: Row[];
}

interface Row {
  heading: string | null;
  name: string;
  text: string;
  figures: [instructions: string, registers: string, spills: string];
  registers: number | null;
  is_peak: boolean;
  accesses: [text: string, isCostly: boolean][];
}

interface Curve {
  threads: number;
  percent: number;
  curve: number[];
}

interface Occupancy extends Curve {
  limiter: string;
  next: (Curve & { text: string }) | null;
}

interface Frame {
  function: string;
  bytes: number;
  arrays: [name: string, bytes: number][];
}

type Block = [
  name: string,
  line: number | null,
  instructions: number,
  loopDepth: number,
  pressure: number | null,
  successors: number[],
];

type Child = Node | string | null;
type Attributes = Record<string, string | number>;
