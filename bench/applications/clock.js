// Lets the recorder skip idle time: Date and every timer of a second or more follow an adjustable offset.
(() => {
  const { setTimeout, setInterval, clearTimeout, Date: NativeDate } = window;
  const timers = new Map();
  let offset = 0;
  let nextId = 1e9; // Above the browser's own timer IDs.
  const getTime = () => NativeDate.now() + offset;

  function scheduleTimer(timer, id) {
    clearTimeout(timer.nativeId);
    timer.nativeId = setTimeout(() => {
      if (timer.interval) {
        timer.dueTime = getTime() + timer.interval;
        scheduleTimer(timer, id);
      } else timers.delete(id);
      timer.callback();
    }, timer.dueTime - getTime());
  }

  const wrapTimer = (native, repeats) => (callback, delay, ...values) => {
    if (!(delay >= 1000) || typeof callback != "function") return native(callback, delay, ...values);
    const timer = { callback: () => callback(...values), dueTime: getTime() + +delay, interval: repeats && +delay };
    timers.set(++nextId, timer);
    scheduleTimer(timer, nextId);
    return nextId;
  };

  window.setTimeout = wrapTimer(setTimeout, false);
  window.setInterval = wrapTimer(setInterval, true);
  window.clearTimeout = window.clearInterval = (id) => {
    clearTimeout(timers.get(id)?.nativeId ?? id);
    timers.delete(id);
  };
  window.Date = new Proxy(NativeDate, {
    construct: (target, values, type) => Reflect.construct(target, values.length ? values : [getTime()], type),
    get: (target, key) => (key == "now" ? getTime : target[key]),
  });
  window.virtualClock = {
    getNextDelay: () => Math.min(1e9, ...[...timers.values()].map((timer) => timer.dueTime - getTime())),
    advance(milliseconds) {
      offset += milliseconds;
      timers.forEach(scheduleTimer);
    },
  };
})();
