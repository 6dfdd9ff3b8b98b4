package codexwords

// Codex keeps each thread in a session file of JSON lines, in one of two folders of its home.
const (
	SessionsFolder = "sessions"
	ArchiveFolder  = "archived_sessions"
	SessionPrefix  = "rollout-"
	SessionSuffix  = ".jsonl"
)

// Codex holds a lock in LocksFolder on each thread that it has open. It takes and removes those under LocksGuard.
const (
	LocksFolder = "thread-writer-locks"
	LocksGuard  = ".coordination.lock"
)

// BuiltInProvider is the provider under which Codex files a thread unless config.toml names another.
const BuiltInProvider = "openai"

// The types of a session file's lines.
const (
	LineMeta      = "session_meta" // always the first
	LineTurn      = "turn_context"
	LineUsage     = "token_usage_record"
	LineEvent     = "event_msg"
	LineItem      = "response_item"
	LineCompacted = "compacted"
)

// LineOrdinal is the field that numbers a thread's lines.
const LineOrdinal = "ordinal"

// The paths of fields in the payload of LineMeta.
const (
	MetaDirectory   = "cwd"
	MetaProvider    = "model_provider"
	MetaFirstModel  = "base_instructions.provenance.model"
	MetaForkedFrom  = "forked_from_id"
	MetaSubagent    = "source.subagent"
	MetaParent      = "parent_thread_id" // of a sub-agent
	MetaHistoryMode = "history_mode"
	MetaBase        = "history_base" // names the file that this one continues
	MetaBaseThread  = "history_base.thread_id"
	MetaBaseEnd     = "history_base.end_byte_offset"
)

// The values of MetaHistoryMode.
const (
	HistoryModeLegacy    = "legacy"
	HistoryModePaginated = "paginated"
)

// The fields in the payloads of LineTurn and LineUsage.
const (
	TurnModel     = "model"
	TurnEffort    = "effort"
	UsageResponse = "response_id"
)

// EventSettings is the type of a LineEvent that states the thread's settings, in the object Settings.
const (
	EventSettings = "thread_settings_applied"
	Settings      = "thread_settings"

	SettingsModel    = "model"
	SettingsProvider = "model_provider_id"
	SettingsEffort   = "reasoning_effort"
)

// EventGoal is the type of a LineEvent that sets or changes the thread's goal.
const EventGoal = "thread_goal_updated"

// The object Settings repeats the model and its effort at these paths. In older files, the payload of LineTurn does.
const (
	ModeModel  = "collaboration_mode.settings.model"
	ModeEffort = "collaboration_mode.settings.reasoning_effort"
)

// The types of the item in a LineEvent that holds a message. Older files have no item, but an event of its own type.
const (
	ItemUserMessage   = "UserMessage"
	ItemAgentMessage  = "AgentMessage"
	ItemPlan          = "Plan"
	EventUserMessage  = "user_message"
	EventAgentMessage = "agent_message"
)

// NamesFile, in the Codex home, gains a JSON line whenever a thread gets a title. The last line for a thread counts.
const (
	NamesFile   = "session_index.jsonl"
	NamesThread = "id"
	NamesTitle  = "thread_name"
)
