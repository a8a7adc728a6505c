<script setup>
const { data: topics } = await useFetch("/api/topics");
</script>

<template>
  <nav>
    <NuxtLink to="/">Home</NuxtLink>
    <NuxtLink v-for="topic in topics" :key="topic.slug" :to="`/topics/${topic.slug}`">{{ topic.title }}</NuxtLink>
    <NuxtLink to="/about">About</NuxtLink>
  </nav>
  <main><NuxtPage /></main>
</template>
