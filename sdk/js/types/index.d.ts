/** wiretape cannot be reached, or refused the request. */
export class WiretapeError extends Error {}

/** The cassette does not hold this call. The replay fails even if this is caught. */
export class ReplayMismatchError extends WiretapeError {}

/** A value that a cassette cannot hold. */
export class NotJSONError extends WiretapeError {}

/** Stands in for a recorded error whose own class is not known. Its `name` is the recorded one. */
export class ToolError extends Error {}

export interface ToolOptions {
  /** Arguments that are neither recorded nor matched, such as a connection. */
  ignore?: readonly string[];
  /** The agent that the call belongs to. */
  agent?: string;
  /** Classes of your own that the tool throws, so that a replay can throw them too. */
  errors?: readonly (abstract new (...args: never[]) => Error)[];
}

/**
 * Freeze a function: on replay its arguments are matched and its body does not run.
 *
 * If the first argument is a plain object, its keys name the arguments. All others are named by
 * their place: `arg1`, `arg2` and so on.
 */
export function tool<Arguments extends unknown[], Result>(
  name: string,
  body: (...args: Arguments) => Result,
  options?: ToolOptions,
): (...args: Arguments) => Promise<Awaited<Result>>;

/** Run `body`, and name the conversation of the tools that it calls. The name is not matched. */
export function conversation<Result>(id: string | number | undefined, body: () => Result): Result;

/** Report a piece of the agent's state. It replaces the earlier one of that name. */
export function state(name: string, value: unknown, options?: { agent?: string }): Promise<void>;

/** Run `body`, and report it as a named stretch of work. */
export function span<Result>(
  name: string,
  body: () => Result,
  options?: { agent?: string; attributes?: Record<string, unknown> },
): Promise<Awaited<Result>>;

/** Report the run's result, in place of its stdout. */
export function outcome(value: unknown): Promise<void>;

export interface CassetteOptions {
  /** The cassette's file, relative to the test file. */
  path?: string;
  /** Fields that the reported outcome must have. */
  expect?: Record<string, unknown>;
  /** A contract that the run must keep, relative to the test file. */
  contract?: string;
  /** Whether a recorded call may be left out. */
  allowUnused?: boolean;
  /** Whether calls must come in the recorded order. */
  order?: "recorded" | "any";
  /** Whether no difference at all is tolerated. */
  exact?: boolean;
  /** Rules for calls and fields that are not compared. */
  ignore?: readonly string[];
  /** Whether the text of each tool's result is compared, or only its verdict. */
  results?: "text" | "verdicts";
  /** Whether a changed request is answered, so that the failure lists every difference. */
  keepGoing?: boolean;
}

export interface CassetteInUse {
  path: string;
  mode: "replay" | "record" | "extend" | "accept" | "update";
}

/** Set the options of the running test's cassette. Await it before the test's first call. */
export function useCassette(options?: CassetteOptions): Promise<CassetteInUse>;

/** Run `body` with a cassette of its own, as for the calls of a `beforeAll`. */
export function withCassette<Result>(
  name: string,
  body: () => Result,
  options?: CassetteOptions,
): Promise<Awaited<Result>>;

/** The settings of a test run. A variable wins over the setting that it stands for. */
export interface Settings {
  /** When to record: by default `none`, which only replays. Or $WIRETAPE_RECORD_MODE. */
  recordMode?: "none" | "once" | "new_episodes" | "all" | "rewrite" | "accept" | "failed" | "stale";
  /** Which calls go live when recording: `all`, or only a model's. Or $WIRETAPE_LIVE. */
  live?: "all" | "llm";
  /** What becomes of a call outside any cassette: by default `refuse`. Or $WIRETAPE_OUTSIDE. */
  outside?: "refuse" | "pass";
  /** Whether to save what a failed test recorded. Or $WIRETAPE_KEEP_FAILED. */
  keepFailed?: boolean;
  /** The option `results`, for each test that does not set it. Or $WIRETAPE_RESULTS. */
  results?: "text" | "verdicts";
  /** The option `keepGoing`, for each test that does not set it. Or $WIRETAPE_KEEP_GOING. */
  keepGoing?: boolean;
  /** Models to try, LIVE, with tools offline. Or $WIRETAPE_MODEL, with commas between them. */
  models?: string[];
  /** How often each model is tried on each test; by default 10. Or $WIRETAPE_REPEATS. */
  repeats?: number;
  /** Stop trying models before they cost more US dollars than this. Or $WIRETAPE_MAX_COST. */
  maxCost?: number;
  /** A folder to keep each run of a model in. Or $WIRETAPE_OUTPUT. */
  output?: string;
  /** Files for the table of models: .json, .md or .html. Or $WIRETAPE_REPORT. */
  reports?: string[];
  /** The `wiretape` program: by default the one on PATH. Or $WIRETAPE_PROGRAM. */
  program?: string;
  /** Seconds to wait for the proxy: by default 60. Or $WIRETAPE_TIMEOUT. */
  timeout?: number;
}
