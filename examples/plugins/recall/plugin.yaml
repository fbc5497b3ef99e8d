name: recall
version: "1.0"
description: Stores each exchange in a memory back end, and recalls the nearest ones before a turn
