"""List what coding agents write around the output of their tools.

An ID that the model passes to a later tool call, such as Codex's session ID, is in `handles.py`.
"""

from .program import COUNT, NUMBER, Program

_CODEX_WALL_TIME = rf"Wall time: ({NUMBER}) seconds"
_CODEX_HEADER = (
    rf"^(?:Chunk ID: ([0-9a-f]{{4,16}})|Exit code: -?{COUNT})\n{_CODEX_WALL_TIME}$"
    # The count follows from the length of the output, noise included.
    rf"(?:\nProcess .*)?(?:\nOriginal token count: ({COUNT})$)?"
)
_CODEX_SHORT_HEADER = rf"\A{_CODEX_WALL_TIME}\nOutput"
# In JSON, patterns see each quote as a line break.
_CODEX_METADATA = rf"^exit_code\n: ?-?{COUNT}, ?\nduration_seconds\n: ?({NUMBER})"

CODEX = Program(
    name="Codex",
    hints=("Wall time: ", "duration_seconds"),
    proof=rf"{_CODEX_HEADER}|{_CODEX_SHORT_HEADER}|{_CODEX_METADATA}",
    noise=(_CODEX_HEADER, _CODEX_SHORT_HEADER, _CODEX_METADATA),
    example=(
        "Chunk ID: 195ffa\nWall time: 0.9401 seconds\nProcess exited with code 0\n"
        "Original token count: 9\nOutput:\ndone\n",
        "Chunk ID: c04d71\nWall time: 12.0020 seconds\nProcess exited with code 0\n"
        "Original token count: 11\nOutput:\ndone\n",
    ),
    near_miss=(
        "Chunk ID: 195ffa\nWall time: 1.0 seconds\nProcess running with session ID 4121\n",
        "Chunk ID: 195ffa\nWall time: 1.0 seconds\nProcess running with session ID 7302\n",
    ),
)

_GEMINI_PROCESS_GROUP = rf"^Process Group PGID: ({COUNT})$"
# One group for each ID, so that the number of processes may not differ.
_GEMINI_BACKGROUND = rf"^Background PIDs: ({COUNT})" + rf"(?:, ({COUNT}))?" * 7

GEMINI_CLI = Program(
    name="Gemini CLI",
    process_id=r"(\d+)",
    hints=("Process Group PGID: ",),
    proof=_GEMINI_PROCESS_GROUP,
    noise=(_GEMINI_PROCESS_GROUP, _GEMINI_BACKGROUND),
    example=(
        "Output: done\nBackground PIDs: 31180, 31181\nProcess Group PGID: 31179",
        "Output: done\nBackground PIDs: 413, 415\nProcess Group PGID: 412",
    ),
    near_miss=(
        "Output: done\nBackground PIDs: 413\nProcess Group PGID: 412",
        "Output: done\nBackground PIDs: 413, 415\nProcess Group PGID: 412",
    ),
)

_CLAUDE_CODE_USAGE = (
    rf"(?:^tool_uses: {COUNT}\nduration_ms: |</tool_uses><duration_ms>)({COUNT})(?=</|$)"
)

CLAUDE_CODE = Program(
    name="Claude Code",
    hints=("<usage>",),
    proof=_CLAUDE_CODE_USAGE,
    noise=(_CLAUDE_CODE_USAGE,),
    example=(
        "<usage>total_tokens: 912\ntool_uses: 2\nduration_ms: 5120</usage>",
        "<usage>total_tokens: 912\ntool_uses: 2\nduration_ms: 87</usage>",
    ),
    near_miss=(
        "<usage>total_tokens: 912\ntool_uses: 2\nduration_ms: 87</usage>",
        "<usage>total_tokens: 912\ntool_uses: 3\nduration_ms: 87</usage>",
    ),
)

_AIDER_COMMIT = r"^I committed the changes with git hash ([0-9a-f]{7,40}) & commit msg: "

AIDER = Program(
    name="aider",
    hints=(" git hash ",),
    proof=_AIDER_COMMIT,
    noise=(_AIDER_COMMIT,),
    example=(
        "I committed the changes with git hash 2430af9 & commit msg: Mend the sum",
        "I committed the changes with git hash 1174b0c & commit msg: Mend the sum",
    ),
    near_miss=(
        "I committed the changes with git hash 2430af9 & commit msg: Mend the sum",
        "I committed the changes with git hash 1174b0c & commit msg: Drop the sum",
    ),
)

WIRETAPE = Program(
    name="wiretape",
    hints=("HTTP/",),
    proof=r"^(?:< )?HTTP/[\d.]+ \d{3}",
    # On replay, a server that the run has started answers for itself, with no such header.
    noise=(r"^((?:(?:< )?x-wiretape-id: x[0-9a-f]+\n)?(?:< )?\n)",),
    example=("HTTP/1.1 200 OK\nx-wiretape-id: x463d845\n\nup", "HTTP/1.1 200 OK\n\nup"),
    near_miss=("HTTP/1.1 200 OK\nx-order-id: x463d845\n\nup", "HTTP/1.1 200 OK\n\nup"),
)

PROGRAMS = (CODEX, GEMINI_CLI, CLAUDE_CODE, AIDER, WIRETAPE)
