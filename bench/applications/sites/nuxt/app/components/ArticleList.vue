<script setup>
defineProps(["links"]);
</script>

<template>
  <ul>
    <li v-for="link in links" :key="link.id"><NuxtLink :to="`/articles/${link.slug}`">{{ link.title }}</NuxtLink></li>
  </ul>
</template>
