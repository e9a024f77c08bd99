"""List the shell's commands, and what interpreters and crashing programs print."""

from .program import CLOCK, COUNT, INDENT, NUMBER, Program

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_ISO_TIME = r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d(?:\.\d{1,9})?(?: [+-]\d{4})?)?"

_PERMISSIONS = r"[-r][-w][-xsS][-r][-w][-xsS][-r][-w][-xtT]"
# macOS adds `@` and SELinux adds `.` to most files. A `+` means more permissions, so it counts.
_LS_PADDING = r"[@.]? ++"
_LS_OWNERS = r"(?: ++\S{1,64}+){1,3}? ++"
_LS_SIZE = rf"{NUMBER}[BKMGT]?"
_LS_DAY = rf"(?:{_MONTH} {{1,2}}\d\d?|\d\d? {_MONTH})"
_LS_TIME = rf" ++(?:{_LS_DAY} {{1,2}}(?:{CLOCK} \d{{4}}|\d\d:\d\d|\d{{4}})|{_ISO_TIME})"
# aider's log of the run holds its folder and the time, so its size is noise too.
_AGENT_LOG = r"\.aider\.(?:chat\.history\.md|input\.history)$"

LS = Program(
    name="ls -l",
    hints=("rw", "r-"),
    proof=rf"^[-dl]{_PERMISSIONS}[@.+]? ",
    noise=(
        rf"^total ({_LS_SIZE})\n(?=[-dl]{_PERMISSIONS})",
        rf"^-{_PERMISSIONS}\+?({_LS_PADDING}){COUNT}({_LS_OWNERS}){_LS_SIZE}({_LS_TIME}) "
        rf"(?!{_AGENT_LOG})",
        rf"^-{_PERMISSIONS}\+?({_LS_PADDING}{COUNT}{_LS_OWNERS}{_LS_SIZE}{_LS_TIME}) {_AGENT_LOG}",
        # A folder's size and link count depend on the file system. A link's size is the length
        # of its target, which is compared anyway.
        rf"^[dl]{_PERMISSIONS}\+?({_LS_PADDING}{COUNT}{_LS_OWNERS}{_LS_SIZE}{_LS_TIME}) ",
    ),
    example=(
        "total 8\ndrwxr-xr-x@ 12 dev  staff  384 Mar  3  2025 .\n"
        "-rw-r--r--@  1 dev  staff   85 Dec 27 06:36 cart.py\n",
        "total 20\ndrwxr-xr-x 4 runner docker 4096 Jan  2 18:00 .\n"
        "-rw-r--r-- 1 runner docker   85 Jan  2 18:00 cart.py\n",
    ),
    near_miss=(
        "-rw-r--r-- 1 dev dev 385 Dec 27 06:36 cart.py",
        "-rw-r--r-- 1 dev dev 3850 Dec 27 06:36 cart.py",
    ),
)

_STAT_OWNER = rf"\( *+{COUNT}/[^()\n]{{1,64}}\)"
_STAT_BLOCKS = rf"Blocks: {COUNT} ++IO Block: {COUNT} ++"
_STAT_DEVICE = rf"^Device: (\S{{1,30}}[ \t]++Inode: {COUNT} ++)Links: "

STAT = Program(
    name="stat",
    hints=("Inode: ",),
    proof=_STAT_DEVICE,
    noise=(
        _STAT_DEVICE,
        rf"{INDENT}Size: {COUNT}[ \t]++({_STAT_BLOCKS})",
        rf"^Access: \(\S{{15}}\)  Uid: ({_STAT_OWNER}) ++Gid: ({_STAT_OWNER})$",
        rf"^(?:Access|Modify|Change| Birth): ({_ISO_TIME}|-)$",
    ),
    example=(
        "Device: 254,0\tInode: 2146469     Links: 1\n"
        "Access: (0644/-rw-r--r--)  Uid: ( 1000/     dev)   Gid: ( 1000/     dev)\n"
        "Modify: 2025-03-03 06:36:29.870423196 +0000\n",
        "Device: 8,1\tInode: 77          Links: 1\n"
        "Access: (0644/-rw-r--r--)  Uid: ( 1001/  runner)   Gid: (  127/  docker)\n"
        "Modify: 2026-12-27 18:00:00.000000000 +0100\n",
    ),
    near_miss=(
        "Device: 8,1\tInode: 77  Links: 1\nAccess: (0644/-rw-r--r--)",
        "Device: 8,1\tInode: 77  Links: 1\nAccess: (0600/-rw-------)",
    ),
)

_PS_TERMINAL = r"(?:\?\??|pts/\d{1,4}|tty\w{1,8}|s\d{3})"
_PS_CPU_TIME = r"[\d-]{1,8}:[\d:.]{2,8}"
_PS_STARTED = r"\w[\w:]{2,8}"
_PS_USAGE = rf"\S{{1,32}} ++{COUNT} ++\d{{1,4}}\.\d ++\d{{1,3}}\.\d ++{COUNT} ++{COUNT}"
_PS_AUX_ROW = (
    rf"^({_PS_USAGE} ++{_PS_TERMINAL} ++)"
    # Running and sleeping come and go. A stopped or dead process counts.
    rf"(?:([RSDIU])|[TZ])(\S{{0,5}} ++{_PS_STARTED} ++{_PS_CPU_TIME}) "
)
_PS_FULL_ROW = (
    rf"^( *+\S{{1,32}} ++{COUNT} ++{COUNT} ++{COUNT} ++{_PS_STARTED} ++{_PS_TERMINAL}"
    rf" ++{_PS_CPU_TIME}) "
)
_PS_SHORT_ROW = rf"^( *+{COUNT} ++{_PS_TERMINAL} ++{_PS_CPU_TIME}) "

PS = Program(
    name="ps",
    process_id=r"\s*(?:\S*[^\d\s]\S*\s+)?(\d+)\s+\S",
    hints=("PID ", " pts/", " ?  "),
    # `ps aux | grep` leaves no heading, but the shape of its rows is proof enough.
    proof=rf"{INDENT}(?:UID ++PID ++PPID|PID TTY) |{_PS_AUX_ROW}",
    noise=(_PS_AUX_ROW, _PS_FULL_ROW, _PS_SHORT_ROW, r"^( *+)PID TTY "),
    example=(
        "dev       4121  0.7  0.1  65316 14768 pts/0    S+   06:26   0:05 python app.py",
        "runner      88 12.0  0.0 165316  9768 ?        R    Dec27   0:00 python app.py",
    ),
    near_miss=(
        "dev       4121  0.7  0.1  65316 14768 pts/0    S+   06:26   0:05 python app.py",
        "dev       4121  0.7  0.1  65316 14768 pts/0    Z+   06:26   0:05 python app.py",
    ),
)

_SHELL_TIME = rf"[ \t]++((?:{COUNT}m)?{NUMBER}s?)"
_SHELL_TIMES = rf"^real{_SHELL_TIME}\nuser{_SHELL_TIME}\nsys{_SHELL_TIME}$"
_GNU_TIMES = (
    rf"^({NUMBER}user {NUMBER}system [\d:.]{{4,12}}elapsed [\d?]{{1,5}}%CPU \S{{1,40}} \S{{1,40}}"
    rf"\n{COUNT}inputs\S{{1,40}} \S{{1,60}} {COUNT}swaps)$"
)

TIME = Program(
    name="time",
    hints=("\nsys", "elapsed "),
    proof=rf"{_SHELL_TIMES}|{_GNU_TIMES}",
    noise=(_SHELL_TIMES, _GNU_TIMES),
    example=(
        "real\t0m0.104s\nuser\t0m0.000s\nsys\t0m0.004s\n",
        "real\t1m2.500s\nuser\t0m9.120s\nsys\t0m0.310s\n",
    ),
    near_miss=("real 0.10", "real 0.20"),
)

# The year 1970 says that the file does not exist.
_DIFF_FILE = rf"[^\t\n]++\t(?:19(?:69|70).*|({_ISO_TIME}))"
_DIFF_HEADER = rf"^--- {_DIFF_FILE}\n\+\+\+ {_DIFF_FILE}$"

DIFF = Program(
    name="diff -u",
    hints=("\n+++ ",),
    proof=_DIFF_HEADER,
    noise=(_DIFF_HEADER,),
    example=(
        "--- a.py\t2025-03-03 06:37:41.159 +0000\n+++ b.py\t2025-03-03 06:36:29.870 +0000\n-x\n",
        "--- a.py\t2026-12-27 18:00:00.000 +0100\n+++ b.py\t2026-12-27 18:00:01.000 +0100\n-x\n",
    ),
    near_miss=(
        "--- a.py\t2025-03-03 06:37:41 +0000\n+++ b.py\t2025-03-03 06:36:29 +0000\n",
        "--- a.py\t1970-01-01 00:00:00 +0000\n+++ b.py\t2025-03-03 06:36:29 +0000\n",
    ),
)

_CURL_HEADING = r"Dload +Upload +Total +Spent +Left +Speed"
_CURL_AMOUNT = r" {0,8}+[\d.]{1,6}+[kMGT]?"
_CURL_TIME = r" {1,3}+[\d-]{1,2}:[\d-]{2}:[\d-]{2}"
_CURL_UPDATE = rf"[\r\n]{{0,2}}(?:{_CURL_AMOUNT}){{8}}(?:{_CURL_TIME}){{3}}{_CURL_AMOUNT}"

CURL = Program(
    name="curl",
    hints=("Dload ",),
    proof=_CURL_HEADING,
    noise=(rf"{_CURL_HEADING}((?:{_CURL_UPDATE})*+)", rf"((?:(?=[\r\n]){_CURL_UPDATE})++)"),
    example=(
        "Dload  Upload   Total   Spent    Left  Speed\n"
        "\r100   385  100   385    0     0  8173k      0 --:--:-- --:--:-- --:--:-- 8173k\nok"
        "\r100     2  100     2    0     0     15      0 --:--:-- --:--:-- --:--:--    14",
        "Dload  Upload   Total   Spent    Left  Speed\n"
        "\r  0     0    0     0    0     0      0      0 --:--:-- --:--:-- --:--:--     0"
        "\r100   385  100   385    0     0    190      0  0:00:02  0:00:02 --:--:--   190\nok"
        "\r100     2  100     2    0     0      7      0 --:--:-- --:--:-- --:--:--     7",
    ),
    near_miss=(
        "Dload  Upload   Total   Spent    Left  Speed\n"
        "\r100     2  100     2    0     0    190      0 --:--:-- --:--:-- --:--:--   190\n41",
        "Dload  Upload   Total   Spent    Left  Speed\n"
        "\r100     2  100     2    0     0    190      0 --:--:-- --:--:-- --:--:--   190\n42",
    ),
)

# A new commit's hash covers the time. The hash of an older commit, as in `git log`, names what is
# checked out, so it may not differ.
_GIT_NEW_COMMIT = (
    r"^\[(?:detached HEAD|\S{1,200})(?: \(root-commit\))? ([0-9a-f]{7,40})\] .*\n"
    rf"(?: (?:Author|Committer|Date): .*\n){{0,3}} {COUNT} files? changed"
)
_GIT_DROPPED_STASH = rf"^Dropped (?:refs/)?stash@\{{{COUNT}\}} \(([0-9a-f]{{40,64}})\)$"

GIT = Program(
    name="git",
    process_id=r"([0-9a-f]+)",
    hints=(" changed", "stash@{"),
    proof=rf"{_GIT_NEW_COMMIT}|{_GIT_DROPPED_STASH}",
    noise=(_GIT_NEW_COMMIT, _GIT_DROPPED_STASH),
    example=(
        "[main b527e39] Mend the sum\n 1 file changed, 1 insertion(+)\n",
        "[main 04c1d7a] Mend the sum\n 1 file changed, 1 insertion(+)\n",
    ),
    near_miss=("HEAD is now at b527e39 Mend the sum", "HEAD is now at 04c1d7a Mend the sum"),
)

_ACCOUNT = rf"{COUNT}(?:\([^()\n]{{1,64}}\))?"
_ID_LINE = rf"^uid=({_ACCOUNT} gid={_ACCOUNT} groups={_ACCOUNT}(?:,{_ACCOUNT}){{0,64}})$"

ID = Program(
    name="id",
    hints=(" groups=",),
    proof=_ID_LINE,
    noise=(_ID_LINE,),
    example=(
        "uid=501(dev) gid=20(staff) groups=20(staff),12(everyone)",
        "uid=1001(runner) gid=127(docker) groups=127(docker)",
    ),
    near_miss=("set uid=501 gid=20 groups=20", "set uid=0 gid=20 groups=20"),
)

_BASH_DEAD_CHILD = (
    rf"^\S{{0,200}}sh: line {COUNT}:( ++{COUNT}) (?:Killed|Aborted|Terminated|Segmentation fault)"
)

BASH = Program(
    name="bash",
    hints=("sh: line ",),
    proof=_BASH_DEAD_CHILD,
    noise=(_BASH_DEAD_CHILD,),
    example=("bash: line 1:  8890 Killed    ./app", "bash: line 1: 31179 Killed    ./app"),
    near_miss=("bash: line 1:  8890 Killed    ./app", "bash: line 2:  8890 Killed    ./app"),
)

# Shorter numbers are more often a device's address than an object's.
_PYTHON_ADDRESS = r" at 0x([0-9a-fA-F]{9,16})(?=>|, file \"|; )"
_PYTHON_MOCK = r"Mock (?:(?:name|spec|spec_set)='[^'\n]{0,200}' ){0,2}id='(\d{6,20})'>"
# pytest shortens long values, and may cut an address at either end.
_CUT_ADDRESS = r" object at 0x([0-9a-f]{1,16})\.\.\."
_REST_OF_ADDRESS = r"<[\w.]{1,80}?\.\.\.(?:t? ?0?x)?([0-9a-f]{4,16})(?=>|\.\.\.$)"

PYTHON = Program(
    name="python",
    hints=(" at 0x", "Mock "),
    proof=rf"{_PYTHON_ADDRESS}|{_PYTHON_MOCK}|{_CUT_ADDRESS}",
    noise=(_PYTHON_ADDRESS, _PYTHON_MOCK, _CUT_ADDRESS, _REST_OF_ADDRESS),
    example=(
        "<shop.Cart object at 0x7f037013ac90> != <MagicMock name='pay' id='139652741'>",
        "<shop.Cart object at 0x104e6a510> != <MagicMock name='pay' id='4377183504'>",
    ),
    near_miss=("the table starts at 0x7f037013ac90", "the table starts at 0x7f037013ac98"),
)

_NODE_WARNING = rf"^\(node:({COUNT})\) "

NODE = Program(
    name="node",
    hints=("(node:",),
    proof=_NODE_WARNING,
    noise=(_NODE_WARNING,),
    example=("(node:8874) Warning: slow", "(node:31179) Warning: slow"),
    near_miss=("at run (node:internal/main:796:25)", "at run (node:internal/main:797:25)"),
)

_GOROUTINE = rf"^goroutine ({COUNT}) \[[^\]\n]{{1,80}}\]:$"

GO_PANIC = Program(
    name="go panic",
    hints=("goroutine ",),
    proof=_GOROUTINE,
    noise=(
        _GOROUTINE,
        rf" in goroutine ({COUNT})$",
        # Go's heap starts at this address. Other arguments in a stack trace are plain numbers.
        r"(?<=[({ ])0x(c0[0-9a-f]{8})(?=[?,)}])",
    ),
    example=(
        "goroutine 20 [running]:\nshop.Add(0xc000096d00, 0x2)\n\tcart.go:4 +0x2c",
        "goroutine 6 [running]:\nshop.Add(0xc0000071e0, 0x2)\n\tcart.go:4 +0x2c",
    ),
    near_miss=(
        "goroutine 6 [running]:\nshop.Add(0xc000096d00, 0x2)",
        "goroutine 6 [running]:\nshop.Add(0xc000096d00, 0x3)",
    ),
)

_RUST_THREAD = rf"^thread '[^'\n]{{1,300}}' \(({COUNT})\) panicked at "

RUST_PANIC = Program(
    name="rust panic",
    hints=(") panicked at ",),
    proof=_RUST_THREAD,
    noise=(_RUST_THREAD,),
    example=(
        "thread 'main' (10100) panicked at src/lib.rs:6:19:",
        "thread 'main' (225) panicked at src/lib.rs:6:19:",
    ),
    near_miss=(
        "thread 'main' (225) panicked at src/lib.rs:6:19:",
        "thread 'main' (225) panicked at src/lib.rs:7:19:",
    ),
)

PROGRAMS = (LS, STAT, PS, ID, TIME, DIFF, CURL, GIT, BASH, PYTHON, NODE, GO_PANIC, RUST_PANIC)
