// `opencode run` prints nothing while it waits to try again, which may be for hours.
export const OuroborosRetries = async () => ({
  event: async ({ event }) => {
    const status = event.type === "session.status" && event.properties.status
    if (status?.type === "retry") console.log(JSON.stringify(status))
  },
})
