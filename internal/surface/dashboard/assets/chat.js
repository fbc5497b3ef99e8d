// The chat: it follows the room's events, and helps with typing.
"use strict";

if ($("#chat")) {
	const chat = $("#chat");
	const [scroller, composer, menu] = [$("#scroller"), $("#composer"), $("#commands")];
	const { text, files } = composer.elements;
	const query = () => "?" + new URLSearchParams({ profile: chat.dataset.profile, session: chat.dataset.session });
	const toggled = new Map(); // the cards that the reader has opened or closed

	// The address names the session, so that a reload comes back to it.
	const remember = () => history.replaceState(null, "", "/chat" + query());

	function place(fresh) {
		const old = document.getElementById(fresh.id);
		if (toggled.has(fresh.id) && $("details", fresh)) $("details", fresh).open = toggled.get(fresh.id);
		const answered = old && $(".question:focus-within", old);
		if (answered && !$(".question", fresh) && matchMedia("(pointer: fine)").matches) text.focus();
		if (old) swap(old, fresh);
		else htmx.process($("#log").appendChild(fresh));
		$(".running pre", fresh)?.scrollTo(0, 1e9);
	}

	function hear(update) {
		const moved = chat.dataset.session !== update.session;
		Object.assign(chat.dataset, { session: update.session, version: update.version });
		if (moved) remember();
		pinned(scroller, () => {
			const head = parse(update.head).firstElementChild;
			if (!head.isEqualNode($("#chat-head"))) place(head);
			for (const html of update.whole ? [update.whole] : (update.entries ?? [])) place(parse(html).firstElementChild);
			$("#log").ariaBusy = chat.toggleAttribute("data-busy", update.busy);
		});
	}

	const offered = () => $$("[role=option]:not([hidden])", menu);
	function select(option) {
		for (const other of menu.children) other.ariaSelected = other === option;
		text.setAttribute("aria-activedescendant", option?.id ?? "");
		option?.scrollIntoView({ block: "nearest" });
	}
	function offer() {
		const typed = text.value.match(/^\/(\S*)$/)?.[1].toLowerCase();
		for (const option of menu.children) option.hidden = typed === undefined || !option.dataset.name.startsWith(typed);
		menu.hidden = !offered().length;
		select(offered().find((option) => option.dataset.name === typed) ?? offered()[0]);
	}
	function complete(option) {
		text.value = `/${option.dataset.name} `;
		text.focus();
		offer();
	}

	function attach(list) {
		const chosen = new DataTransfer();
		for (const file of list) chosen.items.add(file);
		files.files = chosen.files;
		$("#files").replaceChildren(
			...list.map((file) =>
				Object.assign(document.createElement("button"), {
					type: "button",
					className: "badge plain",
					textContent: file.name + " ×",
					onclick: () => attach(list.filter((other) => other !== file)),
				}),
			),
		);
	}
	function receive(event, transfer) {
		if (!transfer.files.length) return;
		event.preventDefault();
		attach([...files.files, ...transfer.files]);
	}

	text.addEventListener("input", () => {
		sessionStorage["draft" + query()] = text.value;
		offer();
	});
	text.addEventListener("keydown", (event) => {
		if (event.isComposing || event.keyCode === 229) return; // Enter belongs to the input method
		const options = offered();
		const at = options.findIndex((option) => option.ariaSelected === "true");
		const step = { ArrowDown: 1, ArrowUp: options.length - 1 }[event.key];
		const enter = event.key === "Enter" && !event.shiftKey;
		if (!menu.hidden && step !== undefined) select(options[(at + step) % options.length]);
		else if (!menu.hidden && (event.key === "Tab" || (enter && text.value !== "/" + options[at].dataset.name))) complete(options[at]);
		else if (!menu.hidden && event.key === "Escape") menu.hidden = true;
		else if (enter && !matchMedia("(pointer: coarse)").matches) composer.requestSubmit();
		else return;
		event.preventDefault();
	});
	menu.addEventListener("click", ({ target }) => complete(target.closest("[role=option]")));
	$("#attach").addEventListener("click", () => files.click());
	files.addEventListener("change", () => attach([...files.files]));
	text.addEventListener("paste", (event) => receive(event, event.clipboardData));
	chat.addEventListener("dragover", (event) => event.preventDefault());
	chat.addEventListener("drop", (event) => receive(event, event.dataTransfer));
	scroller.addEventListener("click", ({ target }) => {
		const card = target.closest("summary")?.parentElement;
		if (card) toggled.set(card.closest(".entry").id, !card.open);
	});

	// The box is emptied at once, so that the next message can be typed, and filled again if this one is refused.
	let sent;
	chat.addEventListener("htmx:configRequest", ({ detail }) => {
		detail.path += query();
		if (detail.elt !== composer) return;
		sent = { text: text.value, draft: "draft" + query() };
		text.value = "";
		offer();
	});
	chat.addEventListener("htmx:afterRequest", ({ detail }) => {
		if (detail.requestConfig.elt !== composer) return;
		if (!detail.successful) return void (text.value = sent.text + text.value);
		sessionStorage.removeItem(sent.draft);
		attach([]);
		scroller.scrollTop = scroller.scrollHeight;
	});

	text.value ||= sessionStorage["draft" + query()] ?? "";
	scroller.scrollTop = scroller.scrollHeight;
	remember();
	follow(
		() => `/chat/events${query()}&version=${chat.dataset.version}`,
		hear,
		(lost) => ($("#lost").hidden = !lost),
	);
}
