// The bridge writes times in UTC. This puts them in the reader's zone and language.
"use strict";

const timeFormats = (() => {
  const format = (options) => new Intl.DateTimeFormat(undefined, options);
  const day = { month: "short", day: "numeric" };
  const minute = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return {
    day: format(day),
    minute: format(minute),
    clock: format({ ...minute, second: "2-digit" }),
    thisYear: format({ ...day, ...minute, second: "2-digit" }),
    otherYear: format({ year: "numeric", ...day, ...minute }),
    full: format({ dateStyle: "full", timeStyle: "long" }),
  };
})();

function localMoment(date) {
  return timeFormats[date.getFullYear() === new Date().getFullYear() ? "thisYear" : "otherYear"].format(date);
}

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    if (isNaN(date)) continue; // a device's clock can be wrong by more than a date holds
    time.title = timeFormats.full.format(date);
    if (time.dataset.show === "clock") time.textContent = timeFormats.clock.format(date);
    if (time.dataset.show === "moment") time.textContent = localMoment(date);
  }
  root.querySelector("[data-zone]").textContent = timeFormats.full.resolvedOptions().timeZone;
}

// roundTimes returns up to five times between two others that are round in the reader's zone.
function roundTimes(from, to) {
  const day = 24 * 60;
  const steps = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, day, 2 * day, 7 * day, 14 * day, 30 * day];
  const minutes = steps.find((step) => (to - from) / 60000 / step <= 5) ?? 90 * day;
  const start = new Date(from);
  const times = [];
  // Counting on the wall clock keeps them round across a change to summer time.
  for (let n = 0; ; n += minutes) {
    const date = new Date(start.getFullYear(), start.getMonth(), start.getDate(), 0, n);
    if (!(date <= to)) return times;
    if (date >= from) times.push({ date, label: timeFormats[n % day ? "minute" : "day"].format(date) });
  }
}
