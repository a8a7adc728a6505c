// Asks for px.gif each time a page is shown, so that the access log holds every view.
// `footpath tracker` fills in KEPT_PARAMETERS, takes out comments and spaces, and shortens each name that
// is declared here. So no such name may also be that of a property that the browser defines.
(() => {
  const doc = document;
  const STORAGE_KEY = "footpath";
  const script = doc.currentScript;
  const optIn = "consent" in script.dataset;
  const newId = () => (Math.random().toString(36) + "0".repeat(12)).slice(2, 12);

  // An address with only what chooses a page: its path, a route such as #/inbox, and some parameters.
  const clean = (url) => {
    url = new URL(url);
    const query = url.search.split(/[?&]/).filter((c) => c.match("^(KEPT_PARAMETERS)=")).join("&");
    const path = url.pathname + (url.hash.match(/^#!?\/[^?&=]+/) || "");
    return url.origin + path.replace(/;[^/]*/g, "") + (query && "?" + query);
  };

  // Changes what all tabs share: visitor `v`, visit `s`, last activity `t`, count of views `n`, and the
  // latest views and clicks `c`. Does nothing without leave, or where storage is blocked.
  const update = (change, agreed) => {
    try {
      const saved = localStorage[STORAGE_KEY];
      const time = Date.now();
      if (navigator.globalPrivacyControl || (!agreed && (saved ? saved == 0 : optIn))) return;
      let state = JSON.parse(saved || 0) || {};
      if (!(time - state.t < 30 * 864e5)) state = { v: newId() + newId() };
      if (!(time - state.t < 18e5)) state = { v: state.v, s: newId(), n: 0, c: [] };
      state.t = time;
      change(state);
      state.c.splice(20);
      localStorage[STORAGE_KEY] = JSON.stringify(state);
    } catch {}
  };

  // This page's view and address.
  let view;
  let here;

  // `how` is n for a new page, b for Back or Forward, r for a reload.
  const show = (how, parent) => update((state) => {
    const from = parent ? here : doc.referrer;
    const own = from.startsWith(origin + "/") && clean(from);
    here = clean(location);
    // The click that led here, in whichever tab; after a redirect, the last use of the referring page.
    const click = (own || !from) && state.c.find((c) => c.to == here && state.t - c.t < 6e4);
    if (click) click.to = 0;
    parent ||= (click || state.c.find((c) => c.here == own))?.view;
    view = newId();
    state.c.unshift({ view, here });
    // _k comes first and _rnd last, so that a request that was cut off shows it.
    fetch(new URL("px.gif?" + new URLSearchParams({
      _k: how || "n",
      _vID: state.v,
      _ssID: state.s,
      _n: ++state.n,
      _url: here,
      _rf: own || from.split("/", 3).join("/"),
      _p: parent || "",
      _h: self.navigation?.currentEntry?.key.slice(0, 8) || (sessionStorage[STORAGE_KEY] ||= newId()),
      _rnd: view,
    }), script.src), { keepalive: true, mode: "no-cors", referrer: "" }).catch(() => {});
  });

  const start = () =>
    doc.prerendering || view || show(performance.getEntriesByType("navigation")[0]?.type[0]);
  const moved = (how) => view && here != clean(location) && show(how, view);

  for (const name of ["click", "auxclick", "contextmenu", "submit"]) {
    addEventListener(name, (event) => view && update((state) => {
      const link = event.target.closest("a[href]")?.href;
      state.c.unshift({ view, here, to: link && clean(link), t: state.t });
    }), true);
  }
  for (const name of ["pushState", "replaceState"]) {
    const real = history[name];
    history[name] = (...given) => {
      real.apply(history, given);
      moved();
    };
  }
  addEventListener("popstate", () => moved("b"));
  // A navigation that the page intercepts calls neither function. Back and Forward, whose type
  // "traverse" is the only one after "t", are left to popstate.
  self.navigation?.addEventListener("currententrychange", (event) => event.navigationType > "t" || moved());
  addEventListener("pageshow", (event) => event.persisted && show("b"));
  doc.addEventListener("prerenderingchange", start);

  self.footpathConsent = (given) => {
    if (given) {
      update(() => {}, given);
      start();
    } else {
      try {
        view = 0;
        delete localStorage[STORAGE_KEY];
        delete sessionStorage[STORAGE_KEY];
        // Where tracking is on by default, later pages must know of the refusal.
        if (!optIn) localStorage[STORAGE_KEY] = 0;
      } catch {}
    }
  };
  start();
})();
