package codexwords

// Codex labels each part of a message. The labels are a list under LabelsKey, in the message's LabelsHolder.
const (
	LabelsHolder = "internal_chat_message_metadata_passthrough"
	LabelsKey    = "content_item_kinds"

	LabelUserPrefix       = "user." // begins the label of whatever the user wrote or attached
	LabelUserText         = "user.text"
	LabelBaseInstructions = "model.base_instructions"
	LabelModelSwitch      = "model_switch.instructions"
)

// The tags with which parts of Codex's messages begin.
const (
	TagEnvironment       = "<environment_context>"
	TagModelSwitch       = "<model_switch>"
	TagModelInstructions = "<model_instructions>"
	TagTools             = "<tools>" // lists the groups of tools that ToolSearch can load
	TagGoal              = `<codex_internal_context source="goal">`
	TagPlanMode          = "<collaboration_mode># Plan Mode"
	TagSkills            = "<skills_instructions>"
	TagSkillsEnd         = "</skills_instructions>"
	TagPermissions       = "<permissions instructions>"
	TagImage             = "<image" // a part of its own before an attached image; attributes may follow
	TagImageEnd          = "</image>"
	TagReview            = "<user_action>"        // holds the findings of /review
	TagUserShell         = "<user_shell_command>" // holds a command that the user ran, and its output
	TagDelegation        = "<codex_delegation>"   // holds a message that a model has sent to the thread
	TagPlan              = "<proposed_plan>"      // the model writes this one, in plan mode
)

// Passages of Codex's instructions.
const (
	GPTOpening         = "You are Codex" // begins GPT's base instructions
	SkillsGuide        = "### How to use skills"
	SkillRoots         = "### Skill roots"
	SkillsFolder       = "skills"  // in the Codex home
	BuiltInSkills      = ".system" // in SkillsFolder
	ApprovalsGuide     = "# Escalation Requests"
	ApprovalsGuideLast = `- ["cargo", "test"]`    // the last of its examples
	NewTask            = "Message Type: NEW_TASK" // begins the message that gives a sub-agent its task
)

// AgentsFileOpening begins the part of a user's message in which Codex quotes the project's AGENTS.md.
const AgentsFileOpening = "# AGENTS.md instructions"

// SummaryOpening begins the user's message in which Codex replays a summary that it asked for without an OpenAI login.
const SummaryOpening = "Another language model started to solve this problem"

// EditorRequest ends what an editor puts in front of a prompt. Codex leaves that out when it quotes the prompt.
const EditorRequest = "## My request for Codex:"

// ApprovedPlan is the file that a fresh thread is told to read after plan mode's "clear context and implement".
const ApprovedPlan = "approved-plan.md"

// The prompt of that fresh thread begins with PlanInFile. Older versions begin it with PlanInPrompt, and put the plan
// itself after an empty line.
const (
	PlanInFile   = "Read the approved plan at "
	PlanInPrompt = "A previous agent produced the plan below"
)

// AttachmentsFolder, in the Codex home, has a folder for each ApprovedPlan.
const AttachmentsFolder = "attachments"

// A request for a title quotes the first prompt after TitleFirstPrompt and a colon. For /rename, it quotes the last
// messages instead, each in a tag.
const (
	TitleFirstPrompt = "User prompt"
	TitleMessage     = `<message role="`
	TitleMessageEnd  = "</message>"
)

// A request for a recap quotes the last messages, each after a label at the start of a line.
const (
	RecapUser      = "User: "
	RecapAssistant = "Assistant: "
	RecapPending   = "Pending user request: " // a prompt that has no answer
)

// MemoryRollout comes before the path of the session file that a request of KindMemory sums up.
const MemoryRollout = "rollout_path: "

// The instructions of a voice call list the first prompts of other threads.
const (
	VoiceCurrentThread = "## Current Thread"
	VoiceRecentWork    = "## Recent Work"
	VoiceUserAsks      = "User asks:"
	VoiceContextEnd    = "</startup_context>"
)

// The values in the permission profile that TagEnvironment describes.
const (
	ProfileRestricted   = "restricted"
	ProfileUnrestricted = "unrestricted"
	AccessRead          = "read"
	AccessWrite         = "write"
	PlaceRoot           = ":root"
	PlaceWorkspace      = ":workspace_roots"
	PlaceTempDir        = ":tmpdir"
	PlaceSlashTmp       = ":slash_tmp"
)
