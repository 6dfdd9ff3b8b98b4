package codexwords

// The names of Codex's tools.
const (
	ToolShell             = "exec_command"
	ToolStdin             = "write_stdin"
	ToolPatch             = "apply_patch"
	ToolImage             = "view_image"
	ToolPlan              = "update_plan"
	ToolSearch            = "tool_search"
	ToolScript            = "exec" // runs JavaScript, from which GPT calls the other tools
	ToolSpawn             = "spawn_agent"
	ToolSendInput         = "send_input"
	ToolResources         = "list_mcp_resources"
	ToolResourceTemplates = "list_mcp_resource_templates"
	ToolReadResource      = "read_mcp_resource"
	ToolGetGoal           = "get_goal" // in NamespaceGoals, as is the next
	ToolUpdateGoal        = "update_goal"
	ToolAskUser           = "request_user_input" // in NamespaceMessageUser
	ToolWeb               = "run"                // in NamespaceWeb; GPT has it in place of the hosted web_search
)

// The arguments of ToolShell.
const (
	ArgCommand       = "cmd"
	ArgDirectory     = "workdir"
	ArgTerminal      = "tty"
	ArgWait          = "yield_time_ms" // ToolStdin and ScriptOptions take it too
	ArgOutputLimit   = "max_output_tokens"
	ArgPermissions   = "sandbox_permissions"
	ArgJustification = "justification"
	ArgPrefixRule    = "prefix_rule"
)

// The values of ArgPermissions.
const (
	PermissionsDefault   = "use_default"
	PermissionsEscalated = "require_escalated"
)

// The arguments of ToolStdin and ToolImage.
const (
	ArgSession   = "session_id"
	ArgChars     = "chars"
	ArgImagePath = "path"
)

// Codex puts tools in groups, which it calls namespaces.
const (
	NamespaceTopLevel    = "functions"
	NamespaceGoals       = "goals"
	NamespaceMessageUser = "message_user"
	NamespaceWeb         = "web"
	NamespaceMCPPrefix   = "mcp__"
	NamespaceTUI         = "mcp__codex_tui" // the server that the terminal interface always brings
	NamespacePlaceholder = "Tools in the "  // begins the description of a group that has none of its own
)

// What a script for ToolScript can use.
const (
	ScriptOptions  = "// @exec:" // begins a first line with options, as JSON
	ScriptAllTools = "ALL_TOOLS"
	ScriptExitCode = "exit_code"            // in the result of ToolShell, as is ArgSession while the command runs
	ScriptTokens   = "original_token_count" // the size of the whole output
)

// The markers of a patch for ToolPatch.
const (
	PatchBegin     = "*** Begin Patch"
	PatchEnd       = "*** End Patch"
	PatchAdd       = "*** Add File: "
	PatchUpdate    = "*** Update File: "
	PatchDelete    = "*** Delete File: "
	PatchMove      = "*** Move to: "
	PatchEndOfFile = "*** End of File"
)
