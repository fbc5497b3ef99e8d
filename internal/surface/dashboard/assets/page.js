// What every page shares. The server renders all HTML; this only asks for it and puts it in place.
"use strict";

const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

// A sign-in ends in #key=…, which must go with every change. See keyHeader in signin.go.
// It is added to the others, so that a link from elsewhere cannot push the real one out.
if (/^#key=[A-Z2-7]{26}$/.test(location.hash)) {
	localStorage.keys = [location.hash.slice(5), ...(localStorage.keys ?? "").split(" ")].slice(0, 8).join(" ");
	history.replaceState(null, "", location.pathname + location.search);
}

function toast(text, bad) {
	const box = $("#toast");
	Object.assign(box, { textContent: text, hidden: false, className: bad ? "bad" : "" });
	clearTimeout(toast.timer);
	toast.timer = setTimeout(() => (box.hidden = true), 3000 + 60 * text.length);
}

function parse(html) {
	const template = document.createElement("template");
	template.innerHTML = html;
	return template.content;
}

// swap replaces an element, and keeps the focus and the scroll.
function swap(old, fresh) {
	const focused = old.contains(document.activeElement) && document.activeElement.id;
	const scrolled = $(".board", old)?.scrollLeft;
	old.replaceWith(fresh);
	htmx.process(fresh);
	if (scrolled) $(".board", fresh)?.scrollTo(scrolled, 0);
	if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function fetchPart(selector) {
	const response = await fetch(location.href);
	if (response.status === 401 || response.status === 404) location.reload(); // which says why
	return response.ok ? $(selector, parse(await response.text())) : null;
}

// refresh shows what a change has done. Other forms keep what was typed in them.
async function refresh() {
	const fresh = await fetchPart("#main");
	if (!fresh) return location.reload();
	for (const form of $$("form[id].edited")) fresh.querySelector("#" + CSS.escape(form.id))?.replaceWith(form);
	swap($("#main"), fresh);
}

// follow listens to server-sent events while the page is in view: a browser has only a few connections to a host.
function follow(address, hear, lost = () => {}) {
	let source, retry;
	const connect = () => {
		clearTimeout(retry);
		source?.close();
		if (document.hidden) return;
		source = new EventSource(address());
		source.onopen = () => lost(false);
		source.onmessage = (event) => hear(JSON.parse(event.data));
		source.onerror = () => {
			source.close();
			lost(true);
			retry = setTimeout(connect, 1500);
		};
	};
	document.addEventListener("visibilitychange", connect);
	connect();
}

// pinned makes a change, and keeps a box at its end if it was there.
function pinned(box, change) {
	const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 80;
	change();
	if (atEnd) box.scrollTop = box.scrollHeight;
}

document.addEventListener("htmx:configRequest", ({ detail }) => {
	detail.headers["X-Hermes-Key"] = localStorage.keys ?? "";
});

// A change answers with a notice or an error as plain text, which is never taken for HTML.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
	if (!detail.xhr.getResponseHeader("Content-Type")?.startsWith("text/html")) detail.shouldSwap = false;
});

document.addEventListener("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
	if (requestConfig.verb === "get" && xhr.status >= 400) $("form[hx-get]").submit(); // as a whole page, which says why
	if (requestConfig.verb !== "post" || xhr.getResponseHeader("HX-Redirect")) return;
	const source = requestConfig.elt;
	const form = source.closest("form");
	const complaint = form && $(".complaint[role=alert]", form);
	const failure = xhr.status === 200 ? "" : xhr.responseText.trim() || document.body.dataset.offline;
	if (complaint) Object.assign(complaint, { textContent: failure, hidden: !failure });
	else if (failure) toast(failure, true);
	if (failure || source.matches("[hx-target]")) return;
	if (xhr.responseText) toast(xhr.responseText);
	else $("#toast").hidden = true;
	if (source.matches("[data-stay]")) return;
	form?.classList.remove("edited");
	refresh();
});

document.addEventListener("input", ({ target }) => target.closest("form[hx-post]")?.classList.add("edited"));

document.addEventListener("click", ({ target }) => {
	const prefer = (name, value) => (document.cookie = `hermes_${name}=${value}; path=/; max-age=31536000; samesite=lax`);
	for (const menu of $$(".menu[open]")) if (!menu.contains(target)) menu.open = false;
	const button = target.closest("button");
	if (!button) return;
	if (button.dataset.opens) document.getElementById(button.dataset.opens).showModal();
	if ("closes" in button.dataset) button.closest("dialog").close();
	if (button.id === "unfold") button.ariaExpanded = $("#side").classList.toggle("unfolded");
	if (button.id === "language") {
		prefer("language", button.value);
		location.reload();
	}
	if (button.id === "theme") {
		const { dataset } = document.documentElement;
		const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
		const wanted = (dataset.theme || system) === "dark" ? "light" : "dark";
		prefer("theme", (dataset.theme = wanted === system ? "" : wanted));
	}
});

document.addEventListener("keydown", (event) => {
	const menu = $(".menu[open]");
	if (event.key === "Escape" && menu) {
		menu.open = false;
		$("summary", menu).focus();
	}
	const search = $("input[type=search]");
	if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
		event.preventDefault();
		search.focus();
	}
});

// A part that is marked live is asked for again, and replaced when it has changed and nobody is using it.
if ($("[data-every]")) {
	let shown = $("#live").outerHTML;
	const inUse = () => document.hidden || $(".menu[open], .dragged, #live .htmx-request, dialog[open]") || !getSelection().isCollapsed;
	setInterval(async () => {
		if (inUse()) return;
		const old = $("#live");
		const fresh = await fetchPart("#live").catch(() => null);
		old.classList.toggle("stale", !fresh);
		if (!fresh) return toast(document.body.dataset.offline, true);
		if (inUse() || !old.isConnected || fresh.outerHTML === shown) return;
		shown = fresh.outerHTML;
		swap(old, fresh);
	}, 1000 * $("#live").dataset.every);
}

if ($("#lines")) {
	const box = $("#lines");
	box.scrollTop = box.scrollHeight;
	follow(
		() => "/logs/events" + location.search,
		({ whole, lines }) =>
			pinned(box, () => {
				if (whole) box.replaceChildren();
				box.append(parse(lines));
				while (box.childElementCount > 3000) box.firstElementChild.remove();
			}),
		(lost) => box.classList.toggle("stale", lost),
	);
}

if ($(".found")) {
	for (const folded of $$(".found details")) folded.open = true;
	$(".found").scrollIntoView({ block: "center" });
}
