"""CircleFlow: a flow warps a binary proxy of the chart while a network shapes the kernel."""
