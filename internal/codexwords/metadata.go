package codexwords

// The keys of the JSON object in HeaderMetadata.
const (
	KeyModel      = "model"
	KeyThread     = "thread_id"
	KeyRoot       = "session_id" // the user's thread, also in a request of a sub-agent or a reviewer
	KeyTurn       = "turn_id"
	KeyKind       = "request_kind"
	KeySource     = "thread_source"
	KeyTrigger    = "turn_trigger"
	KeyHistory    = "history_initialization"
	KeyForkedFrom = "forked_from_thread_id"
	KeyParent     = "parent_thread_id"
	KeyCompaction = "compaction" // an object, in a request of KindCompaction
	KeyWorkspaces = "workspaces" // the thread's folders, with their git remotes
)

// The values of KeyKind, which says what a request is for.
const (
	KindTurn       = "turn"
	KindPrewarm    = "prewarm"
	KindCompaction = "compaction"
	KindMemory     = "memory" // a summary of a past thread, for Codex's memories
)

// The values of KeySource, which says whose thread it is.
const (
	SourceUser     = "user"
	SourceSide     = "tui_side_chat" // the user's own too: the fork that /side makes
	SourceSubagent = "subagent"
	SourceReviewer = "guardian_review" // the model that reviews requests for approval
	SourceTitle    = "thread_title"
	SourceSystem   = "system" // a thread that Codex starts for itself, as for a recap
	SourceMemories = "memory_consolidation"
)

// In the object under KeyCompaction, KeyCompactionTrigger is CompactionManual if the user asked for the compaction.
const (
	KeyCompactionTrigger = "trigger"
	CompactionManual     = "manual"
)

// TriggerExec is the value of KeyTrigger in a turn that "codex exec" began.
const TriggerExec = "exec"

// The values of KeyHistory, which says how Codex opened the thread.
const (
	HistoryNew        = "new"
	HistoryCleared    = "cleared" // new, after the user cleared the context of another thread
	HistoryResumed    = "cold_resume"
	HistoryForkSuffix = "_fork" // ends the value for every kind of fork
)

// ReserveModel is the hidden model to which Codex moves a thread when GPT's quota is spent. Nobody can pick it.
const ReserveModel = "gpt-reserve"
