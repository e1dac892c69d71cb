/** The vendors' quota: in the status bar, in a warning near its end, and in a picker. */

import { commands, type Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import { confirm, inert, inform, pick } from "./prompts";
import type { VendorQuota } from "./protocol";
import type { Server } from "./server";
import { clock, heldFor } from "./standing";

export function showQuota(server: Server): Disposable {
  const item = window.createStatusBarItem("sage.quota", StatusBarAlignment.Left);
  item.name = "Sage Quota";
  item.command = "sage.ui.quota";
  let warned: string[] = [];
  server.onOverview(() => {
    const known = server.vendors.filter(({ windows, held }) => windows.length || held);
    const low = known.filter(({ warning, held }) => warning ?? held);
    item.text = `$(dashboard) ${inert(known.map(brief).join(" · "))}`;
    item.tooltip = known.map((vendor) => `${brief(vendor)}${resets(vendor)}`).join("\n");
    item.backgroundColor = low.length
      ? new ThemeColor("statusBarItem.warningBackground")
      : undefined;
    if (known.length) item.show();
    else item.hide();
    for (const vendor of low) if (!warned.includes(stage(vendor))) void warnOf(vendor);
    warned = low.map(stage);
  });
  return item;
}

/** List the vendors. Choosing one that is held offers to try it again at once. */
export async function pickQuota(server: Server): Promise<void> {
  const { vendors } = await server.call("quota", {});
  if (!vendors.length) return inform("No vendor has reported its quota yet.");
  const lines = vendors.map((vendor) => ({
    label: inert(brief(vendor)),
    description: inert(resets(vendor).replace(/^, /, "")),
    detail: vendor.held ? "Release the Hold…" : undefined,
    vendor,
  }));
  const { runtime, held } = (await pick("Quota", lines)).vendor;
  if (!held) return;
  const risk = "Its queued tasks start now. If it still has no quota, they are held again.";
  await confirm(`Release the hold on ${runtime}?`, risk, "Release");
  await server.call("quota", { release: runtime });
}

async function warnOf({ held, warning }: VendorQuota): Promise<void> {
  const text = held ? `Work is held: ${heldFor(held)}.` : `${warning}.`;
  if (await window.showWarningMessage(inert(text), "Show Quota")) {
    await commands.executeCommand("sage.ui.quota");
  }
}

/** A vendor is warned of once as it runs low, and once as it is held. */
function stage({ runtime, held }: VendorQuota): string {
  return `${runtime} ${!!held}`;
}

function brief({ runtime, summary, held }: VendorQuota): string {
  return held?.until ? `${runtime} held until ${clock(held.until)}` : summary;
}

function resets({ windows }: VendorQuota): string {
  const [fullest] = [...windows].sort((one, other) => (other.used ?? 0) - (one.used ?? 0));
  return fullest?.resets_at ? `, resets at ${clock(fullest.resets_at)}` : "";
}
