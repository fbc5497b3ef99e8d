package config

// spelling says that a plain value at one key means another key. The stars of both stand
// for the same names.
type spelling struct{ other, key string }

func spellings() []spelling {
	return []spelling{
		{"model", "model.default"},
		{"model.model", "model.default"},
		{"providers.*.api", "providers.*.base_url"},
		{"providers.*.url", "providers.*.base_url"},
		{"providers.*.transport", "providers.*.api_mode"},
		{"providers.*.default_model", "providers.*.model"},
		{"providers.*.api_key_env", "providers.*.key_env"},
		{"compression.summary_model", "auxiliary.compression.model"},
		{"compression.summary_provider", "auxiliary.compression.provider"},
		{"compression.summary_base_url", "auxiliary.compression.base_url"},
		{"fallback_model", "fallback_providers"},
		{"personalities.*", "personalities.*.system_prompt"},
		{"agent.personalities.*", "agent.personalities.*.system_prompt"},
		{"providers.*.models", "providers.*.model_names"}, // a plain list says nothing that we use
		{"custom_providers.*.models", "custom_providers.*.model_names"},
		{"mcp_servers.*.type", "mcp_servers.*.transport"},
		{"max_turns", "agent.max_turns"},
		{"browser.allow_private_urls", "security.allow_private_urls"},
		{"terminal.env_type", "terminal.backend"},
		{"tools.terminal.cwd", "terminal.cwd"},
		{"container.backend", "terminal.backend"},
		{"container.image", "terminal.docker_image"},
		{"container.cpu", "terminal.container_cpu"},
		{"container.memory", "terminal.container_memory"},
		{"container.disk", "terminal.container_disk"},
		{"container.network", "terminal.docker_network"},
		{"container.extra_args", "terminal.docker_extra_args"},
	}
}

// limit is a limit on access that this version does not enforce, so that setting it is an
// error. Its row goes when its feature arrives.
type limit struct {
	key      string // a dotted pattern
	harmless string // the values that limit nothing, besides an empty one
}

func unenforcedLimits() []limit {
	return []limit{
		{"tools.*.allowed_paths", ""}, // of a tool that takes no list
		{"platforms.telegram.allowed_topics", ""},
		{"platforms.webhook.routes.*.filters", ""},
		{"platforms.webhook.routes.*.script", ""},
		{"memory.write_approval", "false no off"},
		{"skills.write_approval", "false no off"},
	}
}

// boundarySections are the top-level keys that decide what the agent may reach. A typo in
// or of one is an error, because the default that it leaves in force may allow more.
const boundarySections = `agent approvals boundary budgets code_execution command_allowlist container custom_toolsets hooks
	mcp_servers platform_toolsets platforms security team terminal tools toolsets`

// boundaryKeys are limits that are an error in the wrong section, where a slip of
// indentation puts them.
const boundaryKeys = `terminal.backend terminal.sandbox agent.disabled_toolsets agent.workdir approvals.deny
	approvals.hardline_blocklist tools.terminal.allowed_paths tools.terminal.read_only_paths
	toolsets platform_toolsets approvals terminal`

const chatPlatforms = ` telegram discord slack feishu dingtalk matrix mattermost signal whatsapp wecom weixin
	email sms teams line irc qqbot bluebubbles homeassistant webhook api_server `

// section lists real keys, upstream's and planned ones, that Settings need not have. They
// tell a key that has no effect yet from a typo.
type section struct{ pattern, keys string }

func otherKeys() []section {
	return []section{
		{"", boundarySections + chatPlatforms + `_config_version bedrock
			computer_use context desktop
			honcho
			human_delay known_plugin_toolsets lsp max_live_sessions max_turns mcp
			mcp_discovery_timeout moa model_catalog network onboarding openrouter
			paste_collapse_char_threshold paste_collapse_threshold paste_collapse_threshold_fallback
			platform_hints prefill_messages_file privacy
			secrets sessions smart_model_routing
			tool_loop_guardrails vertex voice
			worktree x_search`},
		{"model", "model"},
		{"providers.*", "api url transport default_model api_key_env model_names"},
		{"custom_providers.*", "model_names"},
		{"personalities.*", "description"},
		{"agent.personalities.*", "description"},
		{"quick_commands.*", "description"},
		{"auxiliary", `background_review flush_memories kanban_decomposer mcp
			memory_query_rewrite moa_aggregator moa_reference monitor profile_describer session_search skills_hub
			transient_retries triage_specifier tts_audio_tags web_extract`},
		{"auxiliary.title_generation", "enabled language reasoning_effort"},
		{"skills", "creation_nudge_interval guard_agent_created inline_shell inline_shell_timeout template_vars write_approval"},
		{"memory", "flush_min_turns provider write_approval"},
		{"compression", `abort_on_summary_failure hygiene_hard_message_limit in_place summary_base_url summary_model
			summary_provider threshold_tokens`},
		{"auxiliary.compression", "reasoning_effort"},
		{"auxiliary.approval", "reasoning_effort"},
		{"agent", `clarify_timeout coding_context coding_instructions environment_hint environment_probe
			gateway_auto_continue_freshness gateway_notify_interval gateway_timeout gateway_timeout_warning
			intent_ack_continuation local_stream_stale_timeout max_verify_nudges
			parallel_tool_call_guidance reasoning_overrides service_tier
			system_prompt task_completion_guidance tool_use_enforcement verbose verify_guidance verify_on_stop`},
		{"terminal", `auto_source_bashrc credential_files daemon_term_grace_seconds env_type home_mode
			persistent_shell sandbox_dir shell_init_files sudo_password`},
		{"container", "backend cpu disk extra_args image memory network"},
		{"tools", "tool_search"},
		{"tools.terminal", "cwd"},
		{"platform_toolsets", chatPlatforms + "acp cli cron dashboard kanban"},
		{"approvals", "destructive_slash_confirm mcp_reload_confirm single_query_mode unattended_mode"},
		{"security", "allow_lazy_installs"},
		{"updates", "backup_keep non_interactive_local_changes pre_update_backup"},
		{"browser", `allow_private_urls auto_local_for_private_urls camofox cloud_provider dialog_timeout_s engine record_sessions`},
		{"web", "extract_backend"},
		{"hooks", "api_request_error outbound output_spill post_api_request pre_api_request pre_verify"},
		{"mcp_servers.*", "description elicitation sampling type"},
		{"gateway", "platforms streaming api_server"},
		{"cron", "mirror_delivery"},
		{"delegation", "default_toolsets orchestrator_enabled reasoning_effort"},
		{"kanban", "auto_decompose auto_decompose_per_tick default_assignee dispatch_stale_timeout_seconds max_in_progress_per_profile max_spawn orchestrator_profile"},
		{"dashboard", "drain_auth oauth show_token_analytics theme"},
		{"dashboard.basic_auth", "secret"},
		{"streaming", "buffer_threshold cursor transport"},
		{"platforms", chatPlatforms},
		{"platforms.webhook.routes.*", "created_at filters script"},
		{"platforms.*", "extra home_channel_name"},
	}
}
