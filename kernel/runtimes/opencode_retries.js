// `opencode run` prints nothing while it waits to try again, which may be for hours.
export const OuroborosRetries = async () => {
  // These were for OpenCode's own start, and must not reach the agent's commands.
  for (const name of process.env.OUROBOROS_UNTIL_LOADED?.split(" ") ?? []) delete process.env[name]
  return {
    event: async ({ event }) => {
      const status = event.type === "session.status" && event.properties.status
      if (status?.type === "retry") console.log(JSON.stringify(status))
    },
  }
}
