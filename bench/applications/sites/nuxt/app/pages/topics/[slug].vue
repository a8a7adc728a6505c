<script setup>
const { data: topic } = await useFetch(`/api/topics/${useRoute().params.slug}`);
</script>

<template>
  <div><h1>{{ topic.title }}</h1><ArticleList :links="topic.articles" /></div>
</template>
